// The parts of TensorFlow 2.21.0 that the glue calls. They are declared here so that the build needs
// no wheel. This is sound only for that exact wheel, whose hash is checked when it is installed.
#pragma once

#include "../glue.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringExtras.h"

#include <array>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

namespace absl {
inline namespace lts_20250814 {
enum class StatusToStringMode : int { kWithNoExtraData = 0 };

// Failures are rare and end the request, so their few bytes are never freed.
struct Status {
  uintptr_t rep;
  ~Status() {}
  bool ok() const { return rep == 1; }
  std::string text() const { return ToStringSlow(rep, StatusToStringMode::kWithNoExtraData); }
  static std::string ToStringSlow(uintptr_t rep, StatusToStringMode);
};

template <typename T> struct StatusOr {
  Status status;
  union { T value; };
  ~StatusOr() { if (status.ok()) value.~T(); }
};

template <typename T> struct Span { T *data; size_t size; };
} // namespace lts_20250814
} // namespace absl

// An empty absl::flat_hash_set of strings is all zeros.
using EmptyStringSet = std::array<uint64_t, 4>;

namespace google::protobuf {
class Arena;
class Message;
struct MessageLite {
  MessageLite *New(Arena *) const;
  bool ParseFromArray(const void *, int);
  bool SerializeToString(std::string *) const;
};
struct TextFormat {
  static bool PrintToString(const Message &, std::string *);
  static bool ParseFromString(std::string_view, Message *);
};
} // namespace google::protobuf

// An empty message of a type such as `xla.OpSharding`. Like the rest here, it is never freed.
google::protobuf::MessageLite *newMessage(llvm::StringRef type);

namespace tflite {
class ConverterFlags;
extern const char _ConverterFlags_default_instance_;
} // namespace tflite

namespace mlir::TFL {
enum DataType : int32_t { Float = 1, QInt8 = 11, Half = 19 };

// TensorFlow's defaults. Fields that the glue never sets are in runs of their own type.
struct QuantizationSpecs {
  std::string targetFunction = "main";
  bool postTraining = false, weights = false, dynamicRangeQuantizer = false, weightOnly = false;
  int64_t fewestWeights = 1024;
  bool scaleSwitches[5] = {};
  DataType inferenceType = Float, inputType = Float;
  std::vector<std::array<std::optional<double>, 2>> inputRanges;
  bool leaveInputParameters = false;
  std::optional<double> defaultRange[2];
  std::string statistics;
  uint8_t reducedPrecision = 0;
  bool debugSwitches[3] = {};
  EmptyStringSet blockedOps = {}, blockedNodes = {};
  std::unordered_map<std::string, std::array<uint64_t, 4>> customOps;
  int32_t qdqMode = 0;
  bool strictQdq = false;
};

// The values that the Python converter sets.
struct PassConfig {
  bool emitBuiltinOps = true, lowerTensorLists = true;
  llvm::ArrayRef<std::string> keptFunctions;
  QuantizationSpecs quantization;
  bool formClusters = false, unfoldBatchMatmul = false, outlineWhile = true, inferShapes = true,
       verifyRuntime = true, variables = true, unfoldSplats = false, singleUseFunctions = false,
       fromStablehlo = false;
  bool loweringSwitches[6] = {};
  int32_t qdqMode = 0;
  bool stablehloQuantizer = false, lowerComposites = false;
  int32_t originFramework = 0;
  bool finiteInfinities = true, unsafeBroadcastFusion = false;
};

// As the wheel's own constructors lay them out.
static_assert(sizeof(QuantizationSpecs) == 0x128 && offsetof(QuantizationSpecs, blockedOps) == 0xa8);
static_assert(offsetof(PassConfig, formClusters) == 0x140 && offsetof(PassConfig, qdqMode) == 0x150 &&
              offsetof(PassConfig, finiteInfinities) == 0x15c);
} // namespace mlir::TFL
