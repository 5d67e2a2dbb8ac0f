// Reads and writes TFLite files.
#include "abi.h"

using namespace mlir;

namespace tflite {
// Larger than the real one, which only TensorFlow's own constructor fills.
struct alignas(16) FlatbufferExportOptions { char opaque[1024]; };
OwningOpRef<ModuleOp> FlatBufferToMlir(std::string_view, MLIRContext *, Location, bool, const std::vector<std::string> &,
                                       const std::vector<std::string> &, bool, bool);
bool MlirToFlatBufferTranslateFunction(ModuleOp, const FlatbufferExportOptions &, std::string *, bool);
namespace flex { bool IsAllowlistedFlexOp(const std::string &); }
} // namespace tflite

// No C++ declaration gives this symbol without TensorFlow's headers.
void constructExportOptions(tflite::FlatbufferExportOptions *) asm("_ZN6tflite23FlatbufferExportOptionsC2Ev");

// The file, and its name.
PASSWALK_API MlirOperation passwalkImportTflite(MlirContext context, const MlirStringRef *arguments) {
  Location where = FileLineColLoc::get(unwrap(context), unwrap(arguments[1]), 0, 0);
  return wrap(tflite::FlatBufferToMlir(view(arguments[0]), unwrap(context), where, false, {}, {}, false, false).release().getOperation());
}

// `flags` is the text of a ConverterFlags message. May change the module.
PASSWALK_API bool passwalkExportTflite(MlirOperation root, MlirStringRef flags, bool withAllStablehlo, PasswalkSink sink) {
  tflite::FlatbufferExportOptions options{};
  constructExportOptions(&options);
  std::string bytes;
  // The flags are the first member of the options.
  return google::protobuf::TextFormat::ParseFromString(view(flags), reinterpret_cast<google::protobuf::Message *>(&options)) &&
         tflite::MlirToFlatBufferTranslateFunction(cast<ModuleOp>(unwrap(root)), options, &bytes, withAllStablehlo) &&
         (sink(bytes), true);
}

PASSWALK_API bool passwalkIsFlexOp(MlirStringRef name) { return tflite::flex::IsAllowlistedFlexOp(unwrap(name).str()); }
