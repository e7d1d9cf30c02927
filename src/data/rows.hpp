#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "data/grids.hpp"
#include "featureflow/domain.hpp"
#include "io/table.hpp"
#include "parallel/communicator.hpp"

namespace featureflow {

struct RowSpec;

enum class RowMode {
  split,      ///< the kept rows, in input order, cut into even runs over the ranks
  replicate,  ///< every kept row on every rank
  keep_all    ///< as `split`, but no row is dropped, and none being usable is no error: see `fates`
};

/// What a caller needs of each row. A name is, in this order, an axis of the domain, a key of
/// `columns`, a grid, a column of the data in any letter case, or `file`. Repeats do no harm.
struct RowRequest {
  std::vector<std::string> columns;   ///< a row that lacks one of these is dropped
  std::vector<std::string> nullable;  ///< must exist but may be NaN, as under `valid(name)`
  std::vector<std::string> optional;  ///< as `nullable`, but left out if no file has it
  std::vector<std::string> labels;    ///< as `columns`; words become codes, as in `offset.by`
  std::vector<std::string> reserved;  ///< `f` or `pi`, if used: no column may have that name
  std::string matrix;                 ///< a (row, gate) variable; a row that is all gaps is dropped
  bool points = true;                 ///< false for boxes: no coordinates, no test of the domain
  RowMode mode = RowMode::split;
  std::string key = "data";  ///< begins each message: "condition 'gauges'"
  bool preset = false;       ///< an `optional` name may be absent even though `columns` has it
  /// An `optional` name is in every file or in none, but a file may have this other one instead.
  std::map<std::string, std::string> other_names{};
  /// Adds `row_number_column`. Rows from memory are numbered on their own rank, and stay there.
  bool numbered = false;
};

/// Each row's place in the data as given, from 0. No expression can spell this name.
inline constexpr const char* row_number_column = "`row`";

/// A row's first fault, in the order in which they are tested.
enum class Fate : std::uint8_t { kept, outside, filtered, missing };

/// Totals over all ranks.
struct RowCounts {
  std::size_t files = 0, read = 0, kept = 0;
  std::size_t outside = 0;       ///< beyond the grid and its halo, or masked
  std::size_t filtered = 0;      ///< by `where`
  std::size_t missing = 0;       ///< lacking a value
  std::size_t unfit = 0;         ///< set by callers: a non-ocean echo, an empty box
  std::size_t just_outside = 0;  ///< of `outside`: within a tenth of the grid's extent of its edge
  std::size_t commented = 0;     ///< besides `read`: rows of text that begin with a comment's mark
  bool like_years = false;       ///< the times were taken as days since 1970, but may be years
  std::map<std::string, std::size_t> gaps{};  ///< of `missing`: how many lack each name
  std::vector<std::string> absent_words{};    ///< a warning for each compared word that no row has

  /// "412 of 500 rows used (80 outside the domain, 8 missing a value of 'sla')"
  std::string describe() const;
  /// What to tell the user if the times may be years, or a halo would keep many more rows.
  std::string warning() const;
};

struct Rows {
  Table table;    ///< the requested columns, and no others
  Matrix points;  ///< rows x axes, wrapped; no columns if the request wants no points
  RowCounts counts;
  std::map<std::string, std::string> units;  ///< of the columns whose files state any
  std::vector<Fate> fates;                   ///< of each row, with `keep_all` only

  /// Keeps the rows whose flag is not 0. Leaves `counts` alone, and is not collective.
  void keep(std::span<const std::uint8_t> flags);
};

/// Reads, filters and shares out the rows. Collective; every rank throws the same InputError.
Rows load_rows(const RowSpec& spec, const RowRequest& request, const Domain& domain,
               const Grids& grids, const Communicator& comm);

/// The first `count` rows of all, if `ratio` of them are as much work as one of the others.
struct CheapRows {
  std::size_t count = 0, ratio = 1;
};
/// Cuts the rows of all ranks into runs of equal work again, in the same order. Collective.
void rebalance(Rows& rows, const Communicator& comm, CheapRows cheap = {});
/// Gives every rank the rows of all ranks, in order. Collective.
void replicate(Rows& rows, const Communicator& comm);

}  // namespace featureflow
