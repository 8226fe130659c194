#pragma once

#include "table/files/catalog.hpp"

namespace mr::detail::tables {

// What a commit log has before some mutations of one table.
struct LogRecord {
  std::string table;
  WriterId writer = 0;
  // Its time is that of the first mutation, and each that follows is a microsecond later.
  Receipt receipt;
  MR_FIELDS(table, writer, receipt)
};

// Calls visit(head, mutation, time) for each mutation of a record.
void for_each_mutation(std::string_view record, const auto& visit) {
  Decoder<Role::value> decoder(record);
  LogRecord head;
  decoder.visit(head);
  Timestamp time = head.receipt.time;
  for (FieldReader fields(decoder.rest()); !fields.done();)
    visit(head, Mutation::read(fields), time++);
}

}  // namespace mr::detail::tables
