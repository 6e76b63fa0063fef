// Binning a table that is only ever seen in pieces.
#include <map>

#include "bindings/common.h"
#include "data/binned_columns.h"
#include "data/cut_finder.h"

namespace pyboost::bindings {
namespace {

// Cuts in a form that pickles.
using CutsParts = std::tuple<Array<double>, bool, bool, uint8_t, double>;
using CutsByColumn = std::map<size_t, CutsParts>;

// Columns that are not given cannot split.
std::vector<Cuts> all_cuts(const CutsByColumn& given, size_t width) {
  std::vector<Cuts> cuts(width);
  for (const auto& [column, parts] : given) {
    const auto& [array, is_lossless, can_split, common_bin, other_share] = parts;
    const std::span<const double> at = span_of(array);
    const auto is_disorder = [](double low, double high) { return !(low < high); };
    if (at.size() >= kMaxValueBins || common_bin > at.size() ||
        std::ranges::adjacent_find(at, is_disorder) != at.end()) {
      throw py::value_error("the cuts are malformed");
    }
    cuts.at(column) = {
        {at.begin(), at.end()}, is_lossless, can_split, true, common_bin, other_share};
  }
  return cuts;
}

const Table& dense(const PyTable& given) {
  if (given.table.has_sparse()) throw py::value_error("expected a dense table");
  return given.table;
}

std::vector<py::array_t<double>> values_of_piece(const PyTable& piece, size_t max_bin) {
  const Table& table = dense(piece);
  const ValueLists lists =
      without_gil(1, [&](ThreadPool&) { return list_values(table, std::max<size_t>(max_bin, 2)); });
  std::vector<py::array_t<double>> arrays;
  for (const std::vector<double>& values : lists) arrays.push_back(array_of(values));
  return arrays;
}

std::vector<CutsParts> cuts_of_pieces(const PyTable& sample, const ValueLists& found,
                                      size_t max_bin, size_t threads) {
  const Table& table = dense(sample);
  const auto find = [&](ThreadPool& pool) {
    return find_cuts(table, found, std::max<size_t>(max_bin, 2), pool);
  };
  std::vector<CutsParts> parts;
  for (const Cuts& cuts : without_gil(threads, find)) {
    parts.emplace_back(array_of(cuts.thresholds), cuts.is_lossless, cuts.can_split, cuts.common_bin,
                       cuts.other_share);
  }
  return parts;
}

// A row of bytes for each of the given columns.
py::array_t<uint8_t> bins_of_piece(const PyTable& piece, const CutsByColumn& given,
                                   size_t threads) {
  const Table& table = dense(piece);
  const std::vector<Cuts> cuts = all_cuts(given, table.width());
  py::array_t<uint8_t> bins({given.size(), table.rows()});
  without_gil(threads, [&, out = bins.mutable_data()](ThreadPool& pool) {
    const std::vector<Feature> features = number_features(table.width());
    const BinnedColumns columns({table, features}, SparseColumns(table, pool), cuts, pool);
    for (uint8_t* next = out; const auto& entry : given) {
      const uint8_t* found = columns[entry.first].bins;
      next = found ? std::copy_n(found, table.rows(), next) : std::fill_n(next, table.rows(), 0);
    }
  });
  return bins;
}

// The table, with the given columns read as bins.
PyTable as_bins(const PyTable& self, const CutsByColumn& given) {
  const Table& table = dense(self);
  const auto cuts = std::make_shared<const std::vector<Cuts>>(all_cuts(given, table.width()));
  PyTable binned{table, self.owner, cuts};
  for (const auto& entry : given) binned.table.read_as_bins(entry.first, (*cuts)[entry.first]);
  return binned;
}

}  // namespace

void bind_bins(py::module_& module) {
  module.def("list_values", &values_of_piece, "piece"_a, "max_bin"_a);
  module.def("find_cuts", &cuts_of_pieces, "sample"_a, "found"_a, "max_bin"_a, "threads"_a);
  module.def("find_bins", &bins_of_piece, "piece"_a, "cuts"_a, "threads"_a);
  module.def("as_bins", &as_bins, "table"_a, "cuts"_a);
}

}  // namespace pyboost::bindings
