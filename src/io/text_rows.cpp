#include <algorithm>
#include <charconv>
#include <cmath>

#include "expression/names.hpp"
#include "featureflow/error.hpp"
#include "io/cells.hpp"
#include "io/input_files.hpp"
#include "io/row_reader.hpp"
#include "io/text_layout.hpp"
#include "io/text_records.hpp"
#include "io/time_units.hpp"
#include "parallel/communicator.hpp"

namespace featureflow {
namespace {

constexpr std::size_t block_rows = 8192;
constexpr std::uint64_t least_shared_bytes = std::uint64_t{1} << 18U;

/// The bytes at which the lines of a part begin.
Range bytes_of(const std::string& path, const TextLayout& layout, Part part) {
  const std::uint64_t size = size_of_file(path);
  if (size > least_shared_bytes && !layout.multiline_cells) {
    return share_of(size, part.index, part.count);
  }
  return part.index == 0 ? Range{0, size} : Range{size, 0};
}

class TextRows final : public RowReader {
 public:
  TextRows(const std::string& path, const ReadOptions& options, Part part)
      : path_(path),
        layout_(detect_layout(path, options)),
        bytes_(bytes_of(path, layout_, part)),
        lines_(path, bytes_.first) {
    if (!options.matrix.empty()) {
      throw InputError(path + " is text, but " + quote(options.matrix) +
                       " must be a (shot, gate) variable of a netCDF or HDF5 file");
    }
    for (const WantedColumn& wanted : options.columns) fields_.push_back(bind(wanted, options));
  }

  bool next(RowBlock& block) override {
    block.columns.resize(fields_.size());
    for (Vector& values : block.columns) values.clear();
    block.positions.clear();
    while (block.rows() < block_rows && next_record()) {
      for (std::size_t k = 0; k < fields_.size(); ++k) {
        block.columns[k].push_back(value(fields_[k]));
      }
      block.positions.push_back(record_line_);
    }
    return block.rows() > 0;
  }

  bool has(std::size_t column) const override { return fields_[column].cell.has_value(); }
  std::vector<const Heading*> headings() const override { return layout_.headings(); }
  std::size_t expected_rows() const override { return bytes_.count / layout_.row_bytes; }
  std::optional<std::uint64_t> lines() const override { return lines_.count(); }

 private:
  /// Where a wanted column is in a record, and how to read it.
  struct Field {
    std::optional<std::size_t> cell;
    std::optional<std::size_t> date_cell;  ///< the day, for a `time` that is a time of day
    TimeScale scale;                       ///< for numbers
    bool label = false;
  };

  Field bind(const WantedColumn& wanted, const ReadOptions& options) const {
    if (wanted.source.starts_with('@')) {
      throw InputError(path_ + " is text, and has no attribute " + quote(wanted.source));
    }
    const std::vector<const Heading*> all = headings();
    const std::vector<std::size_t> found = best_matches(all, wanted.source);
    if (found.empty() && wanted.optional) return {};
    if (found.empty()) throw InputError(path_ + " " + describe_absent(all, wanted.source));
    if (found.size() > 1) {
      std::vector<const Heading*> rivals(found.size());
      std::ranges::transform(found, rivals.begin(), [&](std::size_t i) { return all[i]; });
      throw InputError(path_ + " " + describe_ambiguous(rivals, wanted.source));
    }
    Field field{.cell = found[0], .label = wanted.label};
    const Heading& heading = *all[found[0]];
    if (ReadOptions::holds_times(wanted) && !options.time_units.empty()) {
      field.scale = parse_time_units(options.time_units, "", "time_units");
    } else if (is_time_units(heading.units)) {
      field.scale = parse_time_units(heading.units, "", path_ + ", column " + quote(heading.name));
    }
    const std::vector<std::size_t> dates = best_matches(all, "date");
    if (wanted.name == "time" && dates.size() == 1) field.date_cell = dates[0];
    return field;
  }

  bool next_record() {
    std::string_view line;
    while (lines_.offset() < bytes_.end()) {
      const bool in_body = lines_.offset() >= layout_.body;
      if (!lines_.next(line)) return false;
      if (!in_body || is_empty_row(line) || is_comment(line) || line == layout_.header) continue;
      record_line_ = lines_.count();
      if (!split_cells(line, layout_.separator, cells_)) join_lines(line);
      if (cells_.size() != layout_.columns.size()) fit_width();
      return true;
    }
    return false;
  }

  /// Completes a record that has a line break within quotes.
  void join_lines(std::string_view line) {
    constexpr std::uint64_t most_lines = 1000;
    joined_ = line;
    do {
      const bool own = lines_.offset() < bytes_.end();
      if (!lines_.next(line) || joined_.size() > max_record_bytes ||
          lines_.count() > record_line_ + most_lines) {
        fail("a quote is opened and not closed");
      }
      if (!own) fail("a cell with a line break lies across two ranks' shares; remove the break");
      (joined_ += ' ') += line;
    } while (line.find('"') == std::string_view::npos ||
             !split_cells(joined_, layout_.separator, cells_));
  }

  /// Spreadsheets add or leave out empty cells at the end of a row; between spaces, though, nothing
  /// tells which cell is the empty one.
  void fit_width() {
    const std::size_t width = layout_.columns.size();
    while (cells_.size() > width && cells_.back().empty()) cells_.pop_back();
    if (cells_.size() > width || layout_.separator == ' ') {
      const bool commas = layout_.separator == ',' && cells_.size() > width;
      fail(std::to_string(cells_.size()) + " cells, but the table has " + std::to_string(width) +
           " columns" + (commas ? "; a number with a comma in it needs quotes" : ""));
    }
    cells_.resize(width);
  }

  double value(const Field& field) const {
    if (!field.cell) return NAN;
    const std::string_view cell = cells_[*field.cell];
    const TextColumn& column = layout_.columns[*field.cell];
    if (cell.empty()) return NAN;
    if (column.point == MarkReading::decimal) {  // nearly every cell of nearly every table
      double plain = 0;
      const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), plain);
      if (error == std::errc() && end == cell.data() + cell.size()) return field.scale(plain);
    }
    if (is_missing_cell(cell)) return NAN;
    if (field.label && cell.find_first_not_of("0123456789+-.,") != std::string_view::npos) {
      return label_code(cell);
    }
    if (const auto number = parse_number(cell)) return field.scale(settle(*number, cell, column));
    if (const DateCell date = parse_date_cell(cell)) return settle(date, cell, column);
    if (const auto clock = parse_clock(cell); clock && field.date_cell) {
      const std::string_view day = cells_[*field.date_cell];
      const TextColumn& days = layout_.columns[*field.date_cell];
      if (is_missing_cell(day)) return NAN;
      return settle(parse_date_cell(day), day, days) + *clock;
    }
    if (field.label) return label_code(cell);
    fail(cell, column, "is not a number or a date");
  }

  double settle(NumberCell number, std::string_view cell, const TextColumn& column) const {
    if (!number.doubtful) return number.value;
    const MarkReading reading = number.mark == ',' ? column.comma : column.point;
    if (reading == MarkReading::ambiguous) {
      fail(cell, column, R"(may have decimals or thousands; set decimal = "." or decimal = ",")");
    }
    return reading == MarkReading::decimal ? number.value : std::round(1000 * number.value);
  }

  double settle(const DateCell& date, std::string_view cell, const TextColumn& column) const {
    if (!date) fail(cell, column, "is not a date");
    if (date.day_first && date.day_first == date.month_first) return *date.day_first;
    if (column.dates == DateOrder::ambiguous) {
      fail(
          cell, column,
          R"(is among dates that may begin with the day or the month; set date_order = "dmy" or "mdy")");
    }
    const auto& days = column.dates == DateOrder::day_first ? date.day_first : date.month_first;
    if (!days) fail(cell, column, "has its day and month the other way round");
    return *days;
  }

  [[noreturn]] void fail(std::string_view cell, const Heading& column, const char* cause) const {
    fail(quote(cell) + " in column " + quote(column.name) + " " + cause);
  }

  [[noreturn]] void fail(const std::string& cause) const {
    LineReader before(path_);
    for (std::string_view line; bytes_.first > 0 && before.offset() < bytes_.first;) {
      if (!before.next(line)) break;
    }
    throw InputError(path_ + ", line " + std::to_string(before.count() + record_line_) + ": " +
                     cause);
  }

  std::string path_;
  TextLayout layout_;
  Range bytes_;
  LineReader lines_;
  std::vector<Field> fields_;
  std::vector<std::string_view> cells_;
  std::string joined_;
  std::uint64_t record_line_ = 0;
};

}  // namespace

std::unique_ptr<RowReader> open_text_rows(const std::string& path, const ReadOptions& options,
                                          Part part) {
  return std::make_unique<TextRows>(path, options, part);
}

}  // namespace featureflow
