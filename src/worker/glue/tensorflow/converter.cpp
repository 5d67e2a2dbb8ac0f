// Builds the pipeline of TensorFlow's TFLite converter.
#include "abi.h"

#include "mlir/Pass/PassRegistry.h"

using namespace mlir;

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

namespace tensorflow {
void AddPreQuantizationStableHloToTfPasses(StringRef, const TFL::PassConfig &, OpPassManager &);
void AddPostQuantizationStableHloToTfPasses(const TFL::PassConfig &, OpPassManager &);
void AddPreVariableFreezingTFToTFLConversionPasses(const TFL::PassConfig &, OpPassManager *);
void AddVariableFreezingFromGlobalTensorsPasses(const tflite::ConverterFlags &, const TFL::PassConfig &, OpPassManager *);
void AddPostVariableFreezingTFToTFLConversionPasses(StringRef, const tflite::ConverterFlags &, const TFL::PassConfig &, OpPassManager *);
} // namespace tensorflow

namespace {
struct ConverterOptions : PassPipelineOptions<ConverterOptions> {
  enum Quantization { None, DynamicRange, Float16, Trained };
  Option<Quantization> quantization{
      *this, "quantization", llvm::cl::desc("How the converter quantizes"), llvm::cl::init(None),
      llvm::cl::values(clEnumValN(None, "none", "Not at all"),
                       clEnumValN(DynamicRange, "dynamic-range", "Weights to int8"),
                       clEnumValN(Float16, "float16", "Weights to float16"),
                       clEnumValN(Trained, "trained", "By the model's own FakeQuant ops"))};
  Option<bool> fromStablehlo{*this, "from-stablehlo", llvm::cl::desc("Also convert StableHLO and XlaCallModule")};
};

void addConverter(OpPassManager &passes, ConverterOptions::Quantization quantization, bool fromStablehlo) {
  TFL::PassConfig config;
  config.fromStablehlo = config.lowerComposites = fromStablehlo;
  TFL::QuantizationSpecs &specs = config.quantization;
  if (quantization != ConverterOptions::None)
    specs.inferenceType = quantization == ConverterOptions::Float16 ? TFL::Half : TFL::QInt8;
  if (quantization == ConverterOptions::DynamicRange || quantization == ConverterOptions::Float16) {
    specs.weights = specs.dynamicRangeQuantizer = true;
    specs.inputType = specs.inferenceType;
  }
  auto &flags = reinterpret_cast<const tflite::ConverterFlags &>(tflite::_ConverterFlags_default_instance_);
  if (fromStablehlo) {
    tensorflow::AddPreQuantizationStableHloToTfPasses("main", config, passes);
    tensorflow::AddPostQuantizationStableHloToTfPasses(config, passes);
  }
  tensorflow::AddPreVariableFreezingTFToTFLConversionPasses(config, &passes);
  tensorflow::AddVariableFreezingFromGlobalTensorsPasses(flags, config, &passes);
  tensorflow::AddPostVariableFreezingTFToTFLConversionPasses("", flags, config, &passes);
}

// Some passes exist only inside the converter's pipeline. Those are registered as copies of its own.
void offerPartsOf(OpPassManager &pipeline, DialectRegistry &dialects) {
  auto receive = [](MlirPass owned, MlirStringRef, void *dialects) {
    std::shared_ptr<Pass> original(static_cast<Pass *>(owned.ptr));
    original->getDependentDialects(*static_cast<DialectRegistry *>(dialects));
    if (!original->getArgument().empty() && !original->lookupPassInfo())
      offer([original] { return original->clone(); }, *static_cast<DialectRegistry *>(dialects));
  };
  passwalkHandOver(pipeline, "", receive, &dialects);
}
} // namespace

void registerConverter(DialectRegistry &dialects) {
  for (auto quantization : {ConverterOptions::None, ConverterOptions::Trained}) {
    OpPassManager pipeline("builtin.module", OpPassManager::Nesting::Implicit);
    addConverter(pipeline, quantization, quantization == ConverterOptions::Trained);
    offerPartsOf(pipeline, dialects);
  }
  PassPipelineRegistration<ConverterOptions>(
      "tflite-converter", "The passes of TensorFlow's TFLite converter, as it builds them",
      [](OpPassManager &passes, const ConverterOptions &options) {
        addConverter(passes, options.quantization, options.fromStablehlo);
      });
}
