#include "table/master/administration.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace mr::detail::tables {
namespace {

constexpr std::size_t most_families = 256;
constexpr std::uint64_t smallest_tablet = 256;
constexpr std::uint64_t longest_age = std::uint64_t{100'000} * 365 * 86400;

// Whether a cell that the old rules have removed would be kept by the new.
bool is_looser(const Family& now, const Family& before) {
  const auto is_above = [](std::uint64_t one, std::uint64_t other) {
    return other != 0 && (one == 0 || one > other);
  };
  return is_above(now.versions, before.versions) || is_above(now.age, before.age);
}

// Rows at which no new SSTable is cut, and between which there is about half a tablet.
std::vector<std::string> natural_splits(std::vector<Sstable> sstables, std::uint64_t tablet_size) {
  std::ranges::sort(sstables, {},
                    [](const Sstable& each) -> const std::string& { return each.rows.start; });
  std::vector<std::string> splits;
  std::string_view reached;
  std::uint64_t bytes = 0;
  for (const Sstable& sstable : sstables) {
    if (bytes >= tablet_size / 2 && sstable.rows.start >= reached) {
      splits.push_back(sstable.rows.start);
      bytes = 0;
    }
    bytes += sstable.size;
    reached = std::max<std::string_view>(reached, sstable.rows.end);
  }
  return splits;
}

class Planner {
 public:
  Planner(const Catalog& catalog, const of_master::Administer& request, std::uint64_t launch,
          Timestamp now)
      : totals(catalog.totals), catalog_(catalog), request_(request), launch_(launch), now_(now) {}

  void operator()(const of_master::Create& create) {
    require_owner();
    require_name("table", table_);
    if (catalog_.tables.contains(table_)) {
      return create.may_exist ? void() : refuse("the table " + quote(table_) + " exists");
    }
    change_schema({table_}, {create.families, {}, std::max<std::uint64_t>(create.tablet_size, 1)});
    std::set<std::string> starts(create.splits.begin(), create.splits.end());
    std::ranges::for_each(starts, require_row_key);
    starts.insert("");
    for (auto start = starts.begin(); start != starts.end(); ++start) {
      const auto next = std::next(start);
      plan.edit.tablets[{table_, *start}] =
          TabletState{table_, {*start, next == starts.end() ? "" : *next}};
    }
  }

  void operator()(const of_master::Alter& alter) {
    require_owner();
    const Schema& changed = change_schema(catalog_.schema(table_), alter);
    plan.unloads = true;
    const auto is_dropped = [&](const Sstable& sstable) {
      return std::ranges::count(changed.families, sstable.family, &FamilySchema::id) == 0;
    };
    for (const auto& [key, tablet] : of_table(catalog_.tablets, table_)) {
      if (std::ranges::none_of(tablet.sstables, is_dropped)) continue;
      std::erase_if(plan.edit.tablets[key].emplace(tablet).sstables, is_dropped);
    }
  }

  void operator()(const of_master::Drop& /*drop*/) {
    require_owner();
    plan.edit.tables[catalog_.schema(table_).name] = std::nullopt;
    for (const auto& [key, tablet] : of_table(catalog_.tablets, table_))
      plan.edit.tablets[key] = std::nullopt;
    plan.unloads = true;
  }

  void operator()(const of_master::Grant& grant) {
    require_owner();
    require_name("role", grant.role);
    Schema& schema = plan.edit.tables[table_].emplace(catalog_.schema(table_));
    for (const auto& [names, roles] :
         {std::pair(&grant.read, &FamilySchema::readers), {&grant.write, &FamilySchema::writers}}) {
      for (const std::string& name : *names) {
        std::set<std::string>& list = const_cast<FamilySchema&>(schema.at(name)).*roles;
        grant.revokes ? void(list.erase(grant.role)) : void(list.insert(grant.role));
      }
    }
    plan.unloads = true;
  }

  void operator()(const of_master::Compact& compact) {
    if (compact.major) require_owner();
    catalog_.schema(table_);
    plan.compacts = true;
  }

  void operator()(const of_master::BeginJob& begin) {
    const auto known = catalog_.jobs.find(request_.job);
    plan.edit.jobs[request_.job]
        .emplace(
            known != catalog_.jobs.end() && !begin.afresh
                ? known->second
                : TableJob{.number = new_number(), .time = now_, .fingerprint = begin.fingerprint})
        .launch = launch_;
  }

  void operator()(const of_master::TakeSnapshot& snapshot) {
    if (job().snapshots.contains(snapshot.name)) return;
    readable_schema(catalog_.schema(table_), request_.role);
    TableJob& holder = plan.edit.jobs[request_.job].emplace(job());
    holder.snapshots.insert(snapshot.name);
    for (const auto& [key, tablet] : of_table(catalog_.tablets, table_)) {
      for (const Sstable& sstable : tablet.sstables) holder.files.insert(sstable.file);
    }
    plan.unloads = true;
  }

  void operator()(const of_master::Load& load) {
    if (job().loaded) return;
    plan.edit.jobs[request_.job].emplace(job()).loaded = true;
    Schema& schema = plan.edit.tables[table_].emplace(catalog_.schema(table_));
    schema.last_load = job().fingerprint;
    for (const Sstable& sstable : load.sstables) {
      const auto family = std::ranges::find(schema.families, sstable.family, &FamilySchema::id);
      if (family == schema.families.end())
        refuse("a family of " + quote(table_) +
               " was dropped since the job began; give --overwrite to start again");
      if (!family->lets_write(request_.role)) schema.deny(request_.role, "write", *family);
    }
    add_sstables(load.sstables, natural_splits(load.sstables, schema.tablet_size));
    plan.unloads = true;
  }

  void operator()(const of_master::EndJob& /*end*/) { plan.edit.jobs[request_.job] = std::nullopt; }

  OperationPlan plan;
  Totals totals;

 private:
  void require_owner() const {
    if (!request_.role.empty())
      refuse("a role cannot create, alter, drop, grant or compact; leave out --as");
  }
  std::uint64_t new_number() { return ++totals.numbers; }
  const TableJob& job() const { return catalog_.jobs.at(request_.job); }

  const Schema& change_schema(Schema schema, const of_master::Alter& alter) {
    if (alter.tablet_size != 0) schema.tablet_size = alter.tablet_size;
    if (schema.tablet_size < smallest_tablet) refuse("a tablet's size must be at least 256 bytes");
    if (!alter.drop.empty()) schema.last_load = 0;
    for (const std::string& name : alter.drop)
      schema.families.erase(schema.families.begin() + (&schema.at(name) - schema.families.data()));
    for (const Family& family : alter.set) {
      require_name("family", family.name);
      if (std::ranges::count(alter.set, family.name, &Family::name) > 1)
        refuse("the family " + quote(family.name) + " is named twice");
      if (family.age > longest_age) refuse("a family's age can be at most 100,000 years");
      auto* const known = const_cast<FamilySchema*>(schema.find(family.name));
      if (known == nullptr) {
        schema.families.push_back({family, new_number()});
      } else if (is_looser(family, std::exchange(known->rules, family))) {
        // What the old rules have removed may still be stored, and must not come back.
        plan.compacts = plan.pauses = true;
      }
      if (schema.families.size() > most_families) refuse("a table can have at most 256 families");
    }
    if (schema.families.empty()) refuse("a table needs at least one family");
    std::ranges::sort(schema.families, {},
                      [](const FamilySchema& each) { return each.rules.name; });
    return plan.edit.tables[table_].emplace(std::move(schema));
  }

  // With no file open, an SSTable is taken to be spread evenly over the tablets that it reaches.
  void add_sstables(const std::vector<Sstable>& added, const std::vector<std::string>& splits) {
    std::map<std::string, TabletState> tablets;
    for (const auto& [key, tablet] : of_table(catalog_.tablets, table_))
      tablets.emplace(key.second, tablet).first->second.sstables.clear();
    for (const std::string& split : splits) {
      TabletState& whole = std::prev(tablets.upper_bound(split))->second;
      if (whole.rows.start == split) continue;
      (tablets[split] = whole).rows.start = split;
      whole.rows.end = split;
    }
    const auto deal = [&](const Sstable& sstable) {
      const auto first = std::prev(tablets.upper_bound(sstable.rows.start));
      const auto end = tablets.lower_bound(sstable.rows.end);
      const auto count = static_cast<std::uint64_t>(std::distance(first, end));
      for (auto tablet = first; tablet != end; ++tablet) {
        Sstable& shared = tablet->second.sstables.emplace_back(sstable);
        shared.rows = intersection(sstable.rows, tablet->second.rows).value_or(sstable.rows);
        shared.share = sstable.share / count + 1;
      }
    };
    for (const auto& [key, tablet] : of_table(catalog_.tablets, table_))
      std::ranges::for_each(tablet.sstables, deal);
    std::ranges::for_each(added, deal);
    for (auto& [start, tablet] : tablets) plan.edit.tablets[{table_, start}] = std::move(tablet);
  }

  const Catalog& catalog_;
  const of_master::Administer& request_;
  const std::string& table_ = request_.table;
  const std::uint64_t launch_;
  const Timestamp now_;
};

}  // namespace

OperationPlan plan_operation(const Catalog& catalog, const of_master::Administer& request,
                             std::uint64_t launch, Timestamp now) {
  constexpr std::size_t remembered = 64;
  if (std::ranges::count(catalog.totals.last_requests, request.id) != 0) return {};
  Planner planner(catalog, request, launch, now);
  std::visit(planner, request.operation);
  planner.totals.last_requests.push_back(request.id);
  if (planner.totals.last_requests.size() > remembered)
    planner.totals.last_requests.erase(planner.totals.last_requests.begin());
  planner.plan.edit.totals = std::move(planner.totals);
  return std::move(planner.plan);
}

Schema readable_schema(Schema schema, const std::string& role) {
  const auto is_hidden = [&](const FamilySchema& family) { return !family.lets_read(role); };
  if (std::ranges::all_of(schema.families, is_hidden))
    schema.deny(role, "read", schema.families.at(0));
  std::erase_if(schema.families, is_hidden);
  return schema;
}

}  // namespace mr::detail::tables
