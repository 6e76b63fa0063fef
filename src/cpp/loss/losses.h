// The losses that the engine has.
#pragma once

#include <functional>
#include <memory>

#include "loss/compiled_loss.h"
#include "loss/loss.h"

namespace pyboost {

// Each of `targets` has an output of its own.
std::unique_ptr<Loss> squared_error(size_t targets);
std::unique_ptr<Loss> absolute_error(size_t targets);
std::unique_ptr<Loss> huber(size_t targets, double slope);
std::unique_ptr<Loss> poisson(size_t targets);
std::unique_ptr<Loss> gamma_deviance(size_t targets);
std::unique_ptr<Loss> tweedie(size_t targets, double power);

// Several targets at one quantile, or one target at several rising ones.
std::unique_ptr<Loss> quantile(size_t targets, std::vector<double> alphas);

// Targets are class indices. Two classes share one output; more have one each.
std::unique_ptr<Loss> log_loss(size_t classes);
std::unique_ptr<Loss> exponential();

std::unique_ptr<Loss> lambda_mart();
std::unique_ptr<Loss> pairwise();

// Given all the scores, it writes g for one output's rows after another's, and then h.
using GradientFunction =
    std::function<void(std::span<const double> scores, std::span<double> derivatives)>;

// The user's g and h. `usual` gives all else.
std::unique_ptr<Loss> compiled_loss(const LossFunctions& functions, std::shared_ptr<Loss> usual);
std::unique_ptr<Loss> function_loss(GradientFunction function, std::shared_ptr<Loss> usual);

}  // namespace pyboost
