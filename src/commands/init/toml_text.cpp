#include "commands/init/toml_text.hpp"

#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <chrono>
#include <cmath>
#include <sstream>

#include "expression/names.hpp"
#include "featureflow/error.hpp"

namespace featureflow::starter {
namespace {

constexpr std::size_t page_width = 100;

std::string without_controls(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
  return text;
}

bool is_utf8(const std::string& text) {
  try {
    return toml::parse("# " + without_controls(text)).empty();
  } catch (const toml::parse_error&) {
    return false;
  }
}

/// What a comment can hold of it.
std::string printable(std::string text) {
  if (!is_utf8(text)) {
    std::ranges::replace_if(
        text, [](unsigned char c) { return c >= 0x80; }, '?');
  }
  return without_controls(std::move(text));
}

}  // namespace

std::string toml_string(const std::string& text) {
  if (!is_utf8(text)) {
    throw InputError(quote(printable(text)) +
                     " is not UTF-8, so a problem file cannot name it; rename it, or save the "
                     "table as UTF-8");
  }
  std::ostringstream out;
  out << toml::toml_formatter(toml::value<std::string>(text),
                              toml::format_flags::allow_unicode_strings);
  return out.str();
}

bool has_only(const std::string& text, std::string_view marks) {
  return std::ranges::all_of(text, [&](unsigned char c) {
    return (c < 0x80 && std::isalnum(c) != 0) || marks.find(static_cast<char>(c)) != marks.npos;
  });
}

std::string toml_key(const std::string& key) {
  return !key.empty() && has_only(key, "_") ? key : toml_string(key);
}

std::string toml_strings(const std::vector<std::string>& texts) {
  std::vector<std::string> items(texts.size());
  std::ranges::transform(texts, items.begin(), toml_string);
  const std::string line = fmt::format("[{}]", fmt::join(items, ", "));
  return line.size() < page_width ? line : fmt::format("[\n  {},\n]", fmt::join(items, ",\n  "));
}

std::string toml_date(double days) {
  using namespace std::chrono;
  const sys_seconds moment{seconds{std::llround(days * 86400)}};
  const sys_days midnight = floor<std::chrono::days>(moment);
  const year_month_day date{midnight};
  const hh_mm_ss clock{moment - midnight};
  std::string text =
      fmt::format("{:04}-{:02}-{:02}", static_cast<int>(date.year()),
                  static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
  if (moment == midnight) return text;
  return fmt::format("{}T{:02}:{:02}:{:02}Z", text, clock.hours().count(), clock.minutes().count(),
                     clock.seconds().count());
}

std::string rounded(double value, int digits) {
  const std::string text = fmt::format("{:.{}g}", value, digits);
  std::from_chars(text.data(), text.data() + text.size(), value);
  return fmt::format("{}", value + 0.0);
}

void TomlText::table(std::string_view header) {
  text_ += fmt::format("{}\n", header);
}

void TomlText::comment(const std::string& sentences) {
  std::istringstream words(printable(sentences));
  std::string line = "#";
  for (std::string word; words >> word; (line += ' ') += word) {
    if (line.size() > 1 && line.size() + word.size() >= page_width) {
      text_ += std::exchange(line, "#") + '\n';
    }
  }
  text_ += line + '\n';
}

void TomlText::key(std::string_view name, const std::string& value, const std::string& remark) {
  text_ +=
      fmt::format("{} = {}{}{}\n", name, value, remark.empty() ? "" : "  # ", printable(remark));
}

void TomlText::option(std::string_view name, const std::string& value, const std::string& remark) {
  verbatim(fmt::format("{} = {}{}{}", name, value, remark.empty() ? "" : "  # ", remark));
}

void TomlText::verbatim(const std::string& line) {
  text_ += "# " + printable(line) + '\n';
}

}  // namespace featureflow::starter
