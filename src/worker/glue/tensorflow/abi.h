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

inline std::string_view view(MlirStringRef text) { return {text.data, text.length}; }

inline bool check(const absl::Status &status, mlir::Location where) {
  if (!status.ok())
    mlir::emitError(where, status.text());
  return status.ok();
}

// Registers a pass unless its name is taken, and takes note of its dialects either way.
void offer(const std::function<std::unique_ptr<mlir::Pass>()> &make, mlir::DialectRegistry &dialects);
void registerConverter(mlir::DialectRegistry &dialects);
