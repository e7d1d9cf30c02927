#include "expression/names.hpp"

#include <algorithm>
#include <numeric>

namespace featureflow {
namespace {

/// Insertions, deletions, substitutions and swaps of neighbours.
std::size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector<std::size_t> older(b.size() + 1), old(b.size() + 1), row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

bool continues_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string axis_name(std::string_view spelling) {
  const std::string lower = lower_case(spelling);
  if (lower == "lon" || lower == "longitude") return "lon";
  if (lower == "lat" || lower == "latitude") return "lat";
  return lower == "time" ? lower : std::string(spelling);
}

std::vector<std::string> nearest_names(std::string_view given,
                                       const std::vector<std::string>& valid) {
  constexpr std::size_t longest = 80, most = 3;
  const std::string wanted = lower_case(given.substr(0, longest));
  const std::size_t reach = (wanted.size() + 1) / 3;
  std::vector<std::pair<std::size_t, std::string>> near;
  for (const std::string& name : valid) {
    const std::string lower = lower_case(std::string_view(name).substr(0, longest));
    const std::size_t distance = edit_distance(wanted, lower);
    const bool part = std::min(wanted.size(), lower.size()) >= 3 &&
                      (lower.find(wanted) != std::string::npos || wanted.starts_with(lower));
    if (distance <= reach || part) near.emplace_back(distance, name);
  }
  std::sort(near.begin(), near.end());
  near.erase(std::unique(near.begin(), near.end()), near.end());
  std::vector<std::string> names;
  for (std::size_t i = 0; i < std::min(most, near.size()); ++i) names.push_back(near[i].second);
  return names;
}

std::string list_names(const std::vector<std::string>& names, std::size_t most) {
  std::string list;
  for (std::size_t i = 0; i < std::min(most, names.size()); ++i) {
    const std::string quoted = quote(names[i]);
    list += (i > 0 ? ", " : "") + quoted.substr(1, quoted.size() - 2);
  }
  if (names.size() > most) list += " and " + std::to_string(names.size() - most) + " more";
  return list;
}

std::string suggest(std::string_view given, const std::vector<std::string>& valid) {
  if (valid.empty()) return "there are none to choose from";
  const std::vector<std::string> near = nearest_names(given, valid);
  if (near.empty()) return "expected one of: " + list_names(valid);
  std::string text = "did you mean ";
  for (std::size_t i = 0; i < near.size(); ++i) text += (i > 0 ? " or " : "") + quote(near[i]);
  return text + "?";
}

std::string quote(std::string_view text, std::size_t focus) {
  constexpr std::size_t width = 100;
  std::size_t first = 0, end = text.size();
  if (text.size() > width) {
    first = std::min(focus - std::min(focus, width / 2), text.size() - width);
    end = first + width;
    while (first < end && continues_character(text[first])) ++first;
    while (end > first && end < text.size() && continues_character(text[end])) --end;
  }
  std::string part(text.substr(first, end - first));
  std::replace_if(
      part.begin(), part.end(), [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
  return (first > 0 ? "'..." : "'") + part + (end < text.size() ? "...'" : "'");
}

}  // namespace featureflow
