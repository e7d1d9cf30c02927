#include "io/row_reader.hpp"

#include "featureflow/error.hpp"
#include "io/cells.hpp"
#include "io/input_files.hpp"

namespace featureflow {

std::optional<double> WantedColumn::constant() const {
  return source.starts_with('=') ? value_of_word(source.substr(1), false) : std::nullopt;
}

std::unique_ptr<RowReader> open_rows(const std::string& path, const ReadOptions& options,
                                     Part part) {
  const FileKind kind = kind_of_file(path);
  if (kind == FileKind::png) {
    throw InputError(path + " is an image; name it in [grids] or as the domain's file");
  }
  return kind == FileKind::text ? open_text_rows(path, options, part)
                                : open_netcdf_rows(path, options, part);
}

}  // namespace featureflow
