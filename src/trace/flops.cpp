#include "trace/flops.hpp"

#include <numeric>

#include "model/json.hpp"

namespace trainsitter {
namespace {

using Shape = std::vector<double>;

enum class Formula : std::uint8_t {
  product,
  product_after_bias,
  linear,
  convolution,
  convolution_backward,
  old_convolution_backward,
  attention,
  attention_backward
};

std::optional<Formula> formula_of(std::string_view name) {
  if (!name.starts_with("aten::")) return std::nullopt;
  name.remove_prefix(6);
  if (is_one_of(name, {"mm", "bmm", "mv", "dot", "vdot", "_scaled_mm", "_int_mm"})) return Formula::product;
  if (is_one_of(name, {"addmm", "addmm_", "baddbmm", "baddbmm_", "addbmm", "addmv", "addmv_", "_addmm_activation"}))
    return Formula::product_after_bias;
  if (name == "mkldnn_linear") return Formula::linear;
  if (name == "convolution" || name == "_convolution") return Formula::convolution;
  if (name == "convolution_backward") return Formula::convolution_backward;
  if (name == "cudnn_convolution_backward" || name == "miopen_convolution_backward")
    return Formula::old_convolution_backward;
  // The plain one is made of matrix products, and the backward pass runs those.
  if (!name.starts_with("_scaled_dot_product_") || name.contains("math")) return std::nullopt;
  return name.ends_with("_backward") ? Formula::attention_backward : Formula::attention;
}

bool sounds_like_arithmetic(std::string_view name) {
  if (name.starts_with("autograd::") || !(name.contains("::") || name.starts_with("triton_tem"))) return false;
  const std::string lower = lowercase(name.substr(name.rfind(':') + 1));
  if (contains_any(lower, {"convert", "convex", "comm", "upsample", "interp", "flatten", "choice"})) return false;
  return lower.ends_with("mm") || contains_any(lower, {"matmul", "gemm", "_mm_", "conv", "attention", "attn", "linear",
                                                       "lstm", "gru", "rnn", "triton_tem"});
}

Json parse_array(std::string_view text) {
  constexpr std::size_t longest = 1 << 16;
  return text.size() < longest ? member(parse_object(fmt::format("{{\"\":{}}}", text)), "") : Json{};
}

Shape shape_in(const Json& list) {
  Shape shape;
  for (const Json& size : list) shape.push_back(std::clamp(json_as<double>(size).value_or(0), 0.0, 1e12));
  constexpr std::size_t most_dimensions = 12;
  return list.is_array() && shape.size() <= most_dimensions ? shape : Shape{};
}

double product(std::span<const double> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), 1.0, std::multiplies{});
}

// The recorded arguments of a call.
class Call {
 public:
  explicit Call(const OperatorSignature& signature)
      : shapes_(parse_array(signature.shapes)), values_(parse_array(signature.values)) {}

  Shape shape(std::size_t at) const {
    return shapes_.is_array() && at < shapes_.size() ? shape_in(shapes_[at]) : Shape{};
  }
  std::string value(std::size_t at) const {
    return values_.is_array() && at < values_.size() ? json_as<std::string>(values_[at]).value_or("") : "";
  }
  Shape numbers(std::size_t at) const { return shape_in(parse_array(value(at))); }

 private:
  Json shapes_;
  Json values_;
};

// The output's shape, by the input's and the weight's. Nothing where two strides were seen with one pair.
using KnownOutputs = std::map<std::pair<Shape, Shape>, std::optional<Shape>>;

std::optional<double> matrix_product(const Shape& left, const Shape& right) {
  if (left.empty() || right.empty()) return std::nullopt;
  return 2 * product(left) * (right.size() > 1 ? right.back() : 1);
}

// Each weight is used once for each place in `grid`: the output, or for a transposed one the input.
std::optional<double> convolution_pass(const Shape& grid, const Shape& weight) {
  if (weight.size() < 3 || grid.size() != weight.size()) return std::nullopt;
  return 2 * grid[0] * product(std::span{grid}.subspan(2)) * product(weight);
}

std::optional<double> convolution(const Call& call, const KnownOutputs& outputs) {
  Shape grid = call.shape(0);
  const Shape weight = call.shape(1);
  if (call.value(6) == "True") return convolution_pass(grid, weight);
  const Shape settings[] = {call.numbers(3), call.numbers(4), call.numbers(5)};
  if (std::ranges::any_of(settings, &Shape::empty)) {
    // Older traces have no strides, but their backward pass shows the output.
    const auto known = outputs.find({grid, weight});
    return known != outputs.end() && known->second ? convolution_pass(*known->second, weight) : std::nullopt;
  }
  for (std::size_t axis = 2; axis < std::min(grid.size(), weight.size()); ++axis) {
    const auto on_axis = [&](const Shape& setting) { return setting[std::min(axis - 2, setting.size() - 1)]; };
    const double reach = on_axis(settings[2]) * (weight[axis] - 1) + 1;
    grid[axis] = std::max(
        0.0, std::floor((grid[axis] + 2 * on_axis(settings[1]) - reach) / std::max(1.0, on_axis(settings[0]))) + 1);
  }
  return convolution_pass(grid, weight);
}

struct BackwardShapes {
  Shape input, output, weight;
};

BackwardShapes backward_shapes(const Call& call, Formula formula) {
  const bool is_old = formula == Formula::old_convolution_backward;
  return {call.shape(is_old ? 0 : 1), call.shape(is_old ? 1 : 0), call.shape(2)};
}

std::optional<double> convolution_backward(const Call& call, Formula formula, bool& is_assumed) {
  const auto [input, output, weight] = backward_shapes(call, formula);
  const auto pass = convolution_pass(call.value(7) == "True" ? input : output, weight);
  if (!pass || input.size() < 2) return std::nullopt;
  const std::string mask = call.value(10);
  const auto wanted = split(mask, ',');
  if (wanted.size() == 3) return *pass * ((wanted[0].contains("True") ? 1 : 0) + (wanted[1].contains("True") ? 1 : 0));
  // An image needs no gradient.
  is_assumed = true;
  return *pass * (input[1] <= 4 ? 1 : 2);
}

// As PyTorch counts it: a causal mask saves nothing, and the backward pass computes the scores again.
std::optional<double> attention(const Call& call, bool is_backward) {
  const std::size_t first = is_backward ? 1 : 0;
  const Shape query = call.shape(first);
  const Shape key = call.shape(first + 1);
  const Shape value = call.shape(first + 2);
  if (query.size() < 2 || key.size() < 2 || value.empty()) return std::nullopt;
  const double pairs = product(std::span{query}.first(query.size() - 1)) * key[key.size() - 2];
  return 2 * pairs * (is_backward ? 3 * query.back() + 2 * value.back() : query.back() + value.back());
}

std::optional<double> apply(Formula formula, const Call& call, const KnownOutputs& outputs, bool& is_assumed) {
  switch (formula) {
    case Formula::product:
      return matrix_product(call.shape(0), call.shape(1));
    case Formula::product_after_bias:
      return matrix_product(call.shape(1), call.shape(2));
    case Formula::linear: {
      Shape weight = call.shape(1);
      std::ranges::reverse(weight);
      return matrix_product(call.shape(0), weight);
    }
    case Formula::convolution:
      return convolution(call, outputs);
    case Formula::convolution_backward:
    case Formula::old_convolution_backward:
      return convolution_backward(call, formula, is_assumed);
    default:
      return attention(call, formula == Formula::attention_backward);
  }
}

std::string_view precision_in(std::string_view types) {
  if (types.contains("Float8")) return "fp8";
  if (types.contains("BFloat16")) return "bf16";
  if (types.contains("Half")) return "fp16";
  return types.contains("float") ? "fp32" : (types.contains("double") ? "fp64" : "");
}

}  // namespace

bool has_flop_formula(std::string_view name) { return formula_of(name).has_value(); }

std::vector<Arithmetic> arithmetic_of(std::span<const OperatorSignature> signatures) {
  KnownOutputs outputs;
  for (const OperatorSignature& signature : signatures) {
    const auto formula = formula_of(signature.name);
    if (formula != Formula::convolution_backward && formula != Formula::old_convolution_backward) continue;
    const auto [input, output, weight] = backward_shapes(Call{signature}, *formula);
    std::optional<Shape>& known = outputs.try_emplace({input, weight}, output).first->second;
    if (known != output) known.reset();
  }
  std::vector<Arithmetic> all;
  all.reserve(signatures.size());
  for (const OperatorSignature& signature : signatures) {
    Arithmetic& one = all.emplace_back();
    if (signature.kind != EventKind::call) continue;
    if (const auto formula = formula_of(signature.name)) {
      const auto flops = apply(*formula, Call{signature}, outputs, one.is_assumed);
      one.kind = flops ? Arithmetic::Kind::counted : Arithmetic::Kind::unknown;
      one.flops = flops.value_or(0);
      one.precision = precision_in(signature.types);
      one.reason = signature.shapes.empty() ? "no shapes were recorded" : "the recorded arguments are not enough";
    } else if (sounds_like_arithmetic(signature.name)) {
      one = {.kind = Arithmetic::Kind::suspect, .reason = "there is no formula for it"};
    }
  }
  return all;
}

}  // namespace trainsitter
