#include "jobs.hpp"

int main(int argc, char** argv) {
  return mr::main(argc, argv,
                  std::vector{mrapp::wordcount(), mrapp::sort(), mrapp::grep(), mrapp::stream(),
                              mrapp::group(), mrapp::dedup(), mrapp::shuffle(), mrapp::pack(),
                              mrapp::index(), mrapp::kmers(), mrapp::histogram(), mrapp::generate(),
                              mrapp::validate(), mrapp::cat(), mrapp::submit()});
}
