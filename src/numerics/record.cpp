#include "numerics/record.hpp"

#include "featureflow/error.hpp"

namespace featureflow {
namespace {

[[noreturn]] void damaged(const std::string& name) {
  throw InputError("the stored '" + name + "' is missing or damaged");
}

template <class T>
const T& values_of(const Record& record, const std::string& name) {
  const T* values = std::get_if<T>(&record.entry(name).values);
  if (values == nullptr) damaged(name);
  return *values;
}

Record::Entry array(std::vector<std::size_t> shape, Vector values) {
  return {std::move(shape), std::make_shared<const Vector>(std::move(values))};
}

}  // namespace

void Record::set(const std::string& name, double value) {
  set(name, array({}, {value}));
}

void Record::set(const std::string& name, Vector values) {
  const std::size_t size = values.size();
  set(name, array({size}, std::move(values)));
}

void Record::set(const std::string& name, const Matrix& values) {
  set(name, array({values.rows(), values.cols()}, {values.flat().begin(), values.flat().end()}));
}

void Record::set(const std::string& name, std::string text) {
  set(name, Entry{{}, std::move(text)});
}

void Record::set(const std::string& name, Entry entry) {
  entries_.insert_or_assign(name, std::move(entry));
}

void Record::set(const std::string& name, const Record& group) {
  erase(name);
  const std::string prefix = name + "/";
  for (const auto& [key, entry] : group.entries_) set(prefix + key, entry);
}

void Record::erase(const std::string& name) {
  std::erase_if(entries_, [&](const auto& item) {
    return item.first == name || item.first.starts_with(name + "/");
  });
}

bool Record::has(const std::string& name) const {
  return entries_.contains(name) || !group(name).entries_.empty();
}

const Record::Entry& Record::entry(const std::string& name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) damaged(name);
  return found->second;
}

double Record::number(const std::string& name) const {
  if (vector(name).size() != 1) damaged(name);
  return vector(name)[0];
}

std::size_t Record::count(const std::string& name) const {
  const double value = number(name);
  if (!(value >= 0 && value < 0x1p53)) damaged(name);
  return static_cast<std::size_t>(value);
}

const Vector& Record::vector(const std::string& name) const {
  return *values_of<Shared<double>>(*this, name);
}

Matrix Record::matrix(const std::string& name) const {
  const auto& shape = entry(name).shape;
  if (shape.size() != 2) damaged(name);
  return {shape[0], shape[1], vector(name)};
}

Record::Shared<float> Record::floats(const std::string& name) const {
  return values_of<Shared<float>>(*this, name);
}

const std::string& Record::text(const std::string& name) const {
  return values_of<std::string>(*this, name);
}

Record Record::group(const std::string& name) const {
  Record result;
  for (const auto& [key, entry] : entries_) {
    if (key.starts_with(name + "/")) result.set(key.substr(name.size() + 1), entry);
  }
  return result;
}

}  // namespace featureflow
