#pragma once

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "featureflow/matrix.hpp"

namespace featureflow {

/// Named arrays and texts: how lower layers hand state to files without knowing any format.
/// A `/` in a name makes a group. Copies share their arrays.
class Record {
 public:
  template <class T>
  using Shared = std::shared_ptr<const std::vector<T>>;
  struct Entry {
    std::vector<std::size_t> shape;  ///< empty for a number or a text
    std::variant<Shared<double>, Shared<float>, std::string> values;
  };

  void set(const std::string& name, double value);
  void set(const std::string& name, Vector values);
  void set(const std::string& name, const Matrix& values);
  void set(const std::string& name, std::string text);
  void set(const std::string& name, Entry entry);
  /// Replaces the group `name`.
  void set(const std::string& name, const Record& group);
  /// Removes an entry or a group.
  void erase(const std::string& name);

  /// Whether there is such an entry or group.
  bool has(const std::string& name) const;
  /// The getters throw an InputError when the entry is missing or of another type or rank.
  const Entry& entry(const std::string& name) const;
  double number(const std::string& name) const;
  std::size_t count(const std::string& name) const;
  const Vector& vector(const std::string& name) const;
  Matrix matrix(const std::string& name) const;
  Shared<float> floats(const std::string& name) const;
  const std::string& text(const std::string& name) const;
  Record group(const std::string& name) const;

  const std::map<std::string, Entry>& entries() const { return entries_; }

 private:
  std::map<std::string, Entry> entries_;
};

}  // namespace featureflow
