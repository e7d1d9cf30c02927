#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace featureflow {

/// A fault in an expression's text, at a byte offset.
class SyntaxError : public std::runtime_error {
 public:
  SyntaxError(const std::string& cause, std::size_t at) : std::runtime_error(cause), offset(at) {}
  std::size_t offset;
};

struct Token {
  enum class Kind { end, number, word, quoted_name, string, symbol };
  Kind kind = Kind::end;
  std::string_view text;  ///< without its quotes
  std::size_t offset = 0;
  double number = 0;
};

/// Cuts an expression into tokens, one at a time.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) {}
  Token next();

 private:
  Token take(Token::Kind kind, std::size_t length);
  Token number();
  Token quoted(Token::Kind kind);
  Token symbol();

  std::string_view text_;
  std::size_t at_ = 0;
};

/// Days since 1970-01-01 of "2022-01-05", "2022-01-05 12:30" or "2022-01-05T12:30:15.5Z".
/// NaN if it is not such a date.
double days_of_date(std::string_view text);

}  // namespace featureflow
