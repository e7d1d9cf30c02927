#include "inference/hyperparameters.hpp"

#include <algorithm>
#include <cmath>

#include "featureflow/error.hpp"

namespace featureflow {
namespace {

bool has_noise(const Condition& condition) {
  const auto* likelihood = std::get_if<std::shared_ptr<const Likelihood>>(&condition.rows);
  return likelihood == nullptr || (*likelihood)->traits().has_noise;
}

}  // namespace

Unknowns::Unknowns(const LearningOptions& options, const Prior& start, const Conditions& conditions)
    : start_{start, Vector(conditions.items.size(), 1)} {
  if (!options.parameters.empty() && conditions.items.empty()) {
    throw InputError("learning.parameters: there is no condition to learn from");
  }
  for (const std::string& parameter : options.parameters) {
    if (parameter == "lengthscale") {
      for (std::size_t i = 0; i < start.lengthscales.size(); ++i) {
        const std::string& axis = start.lengthscales[i].axis;
        const std::string name = axis.empty() ? parameter : "lengthscale_" + axis;
        add(Kind::lengthscale, i, name, name);
      }
    } else if (parameter == "variance") {
      add(Kind::variance, 0, parameter, parameter);
    } else if (parameter == "mean") {
      add(Kind::mean, 0, "prior_mean", parameter);
    } else {
      add_noise(parameter, conditions);
    }
  }
}

void Unknowns::add(Kind kind, std::size_t index, const std::string& name,
                   const std::string& label) {
  if (std::ranges::find(items_, name, &Item::name) == items_.end()) {
    items_.push_back({kind, index, name, label});
  }
}

void Unknowns::add_noise(const std::string& parameter, const Conditions& conditions) {
  std::string valid = "lengthscale, variance, mean";
  bool found = false;
  for (std::size_t c = 0; c < conditions.items.size(); ++c) {
    if (!has_noise(conditions.items[c])) continue;
    const std::string own = conditions.items[c].name + ".noise";
    valid += ", " + own;
    if (parameter != "noise" && parameter != own) continue;
    add(Kind::noise, c, "noise_scale_" + std::to_string(c), own + " times");
    found = true;
  }
  if (!found) {
    throw InputError("learning.parameters: this problem has no '" + parameter +
                     "' to learn; it has " + valid);
  }
}

bool Unknowns::has(Kind kind) const {
  return std::ranges::find(items_, kind, &Item::kind) != items_.end();
}

double& Unknowns::slot(Hyperparameters& theta, const Item& item) {
  if (item.kind == Kind::lengthscale) return theta.prior.lengthscales[item.index].value;
  if (item.kind == Kind::noise) return theta.noise_scales[item.index];
  return item.kind == Kind::variance ? theta.prior.variance : theta.prior.mean;
}

Vector Unknowns::start_point() const {
  Vector origin(items_.size());
  return origin;
}

Hyperparameters Unknowns::at(const Vector& point) const {
  Hyperparameters theta = start_;
  for (std::size_t i = 0; i < items_.size(); ++i) {
    double& number = slot(theta, items_[i]);
    number = items_[i].kind == Kind::mean ? number + point[i] * std::sqrt(start_.prior.variance)
                                          : number * std::exp(point[i]);
  }
  return theta;
}

double Unknowns::value(const Vector& point, std::size_t i) const {
  Hyperparameters theta = at(point);
  return slot(theta, items_[i]);
}

}  // namespace featureflow
