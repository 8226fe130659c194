#pragma once

#include <mr/mapreduce.hpp>

namespace mrapp {

mr::AnyJob wordcount();
mr::AnyJob sort();
mr::AnyJob grep();
mr::AnyJob generate();
mr::AnyJob validate();
mr::AnyJob stream();
mr::AnyJob dedup();
mr::AnyJob group();
mr::AnyJob shuffle();
mr::AnyJob pack();
mr::AnyJob kmers();
mr::AnyJob index();
mr::AnyJob histogram();
mr::AnyJob cat();
mr::AnyJob submit();

}  // namespace mrapp
