// Builds the pipeline of TensorFlow's TFLite converter.
#include "abi.h"

#include "mlir/Pass/PassRegistry.h"

using namespace mlir;

namespace tflite { class ConverterFlags; }

namespace mlir::TFL {
enum DataType : int32_t { Float = 1, QInt8 = 11, QUInt8 = 12, QInt16 = 15, Half = 19 };

// TensorFlow's defaults. Fields that the glue never sets are in runs of their own type.
struct QuantizationSpecs {
  std::string targetFunction = "main";
  bool postTraining = false, weights = false, dynamicRangeQuantizer = false, weightOnly = false;
  int64_t fewestWeights = 1024;
  bool legacyFloatScale = false, disablePerChannel = false, disablePerChannelForDense = false,
       disableRangeInference = false, quantizeVariables = false;
  DataType inferenceType = Float, inputType = Float;
  std::vector<std::array<std::optional<double>, 2>> inputRanges;
  bool leaveInputParameters = false;
  std::optional<double> defaultRange[2];
  std::string statistics;
  uint8_t reducedPrecision = 0;
  bool verifySwitches[2] = {};
  bool useFakeQuantBits = false;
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
  bool keepStablehlo = false, dynamicUpdateSlice = false, preserveAsserts = false, toStablehlo = false,
       customTensorLists = false, reducePrecision = false;
  int32_t qdqMode = 0;
  bool stablehloQuantizer = false, lowerComposites = true;
  int32_t originFramework = 0;
  bool finiteInfinities = true, unsafeBroadcastFusion = false;
};

// As the wheel's own constructors lay them out.
static_assert(sizeof(QuantizationSpecs) == 0x128 && offsetof(QuantizationSpecs, blockedOps) == 0xa8);
static_assert(offsetof(PassConfig, formClusters) == 0x140 && offsetof(PassConfig, qdqMode) == 0x150 &&
              offsetof(PassConfig, finiteInfinities) == 0x15c);

std::unique_ptr<Pass> CreatePrepareQuantizePass(const QuantizationSpecs &);
} // namespace mlir::TFL

namespace tensorflow {
void AddPreQuantizationStableHloToTfPasses(StringRef, const TFL::PassConfig &, OpPassManager &);
void AddPostQuantizationStableHloToTfPasses(const TFL::PassConfig &, OpPassManager &);
void AddPreVariableFreezingTFToTFLConversionPasses(const TFL::PassConfig &, OpPassManager *);
void AddVariableFreezingFromGlobalTensorsPasses(const tflite::ConverterFlags &, const TFL::PassConfig &, OpPassManager *);
void AddPostVariableFreezingTFToTFLConversionPasses(StringRef, const tflite::ConverterFlags &, const TFL::PassConfig &, OpPassManager *);
} // namespace tensorflow

namespace {
// The switches that TensorFlow's exporter reads.
#define EXPORT_SWITCHES(SWITCH)                                                                                  \
  SWITCH(selectTfOps, "select-tf-ops", false, "Write TensorFlow ops that TFLite lacks as Flex ops")              \
  SWITCH(allSelectTfOps, "allow-all-select-tf-ops", false, "Write Flex ops even if TFLite does not list them")   \
  SWITCH(customOps, "allow-custom-ops", false, "Write other TensorFlow ops as custom ops")                       \
  SWITCH(bufferOffset, "use-buffer-offset", false, "Store the weights after the flatbuffer")
#define SWITCH(field, name, initial, help) Option<bool> field{*this, name, llvm::cl::desc(help), llvm::cl::init(initial)};

// The export is a step of its own, so its switches travel in the module. `tflite/switches.rs` reads them.
struct SetExportOptions : PassWrapper<SetExportOptions, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SetExportOptions)
  EXPORT_SWITCHES(SWITCH)
  SetExportOptions() = default;
  SetExportOptions(const SetExportOptions &other) : PassWrapper(other) {}
  StringRef getName() const override { return "SetExportOptions"; }
  StringRef getArgument() const override { return "tflite-export-options"; }
  StringRef getDescription() const override { return "Note in the module how passwalk is to export it to TFLite"; }
  void runOnOperation() override {
#define NOTE(field, name, ...) \
  if (field)                   \
    getOperation()->setAttr("passwalk." name, UnitAttr::get(&getContext()));
    EXPORT_SWITCHES(NOTE)
  }
};

// The defaults are those of TFLiteConverter.from_saved_model.
struct ConverterOptions : PassPipelineOptions<ConverterOptions> {
  enum Quantization { None, DynamicRange, Float16, Trained };
  Option<Quantization> quantization{
      *this, "quantization", llvm::cl::desc("How the converter quantizes"), llvm::cl::init(None),
      llvm::cl::values(clEnumValN(None, "none", "Not at all"),
                       clEnumValN(DynamicRange, "dynamic-range", "Weights to int8"),
                       clEnumValN(Float16, "float16", "Weights to float16"),
                       clEnumValN(Trained, "trained", "By the model's own FakeQuant ops"))};
  SWITCH(fromStablehlo, "from-stablehlo", false, "Also convert StableHLO and XlaCallModule")
  EXPORT_SWITCHES(SWITCH)
  SWITCH(lowerTensorLists, "lower-tensor-list-ops", true, "Turn tensor lists into tensors")
  SWITCH(singleBatch, "default-to-single-batch-in-tensor-list-ops", false, "Take 1 for an unknown batch size in a tensor list")
  SWITCH(customTensorLists, "legalize-custom-tensor-list-ops", false, "Turn tensor lists into TFLite's custom ops for them")
  SWITCH(dynamicUpdateSlice, "enable-dynamic-update-slice", false, "Write to a tensor list with dynamic_update_slice")
  SWITCH(unfoldBatchMatmul, "unfold-batch-matmul", false, "Turn each batch matmul into fully connected ops")
  SWITCH(disableFuseMulAndFc, "disable-fuse-mul-and-fc", false, "Do not fold a multiplication into a fully connected op")
  SWITCH(unsafeBroadcastFusion, "unsafe-fuse-dynamic-shaped-broadcast", false, "Fuse broadcasts of unknown size too")
  SWITCH(unfoldSplats, "unfold-large-splat-constant", false, "Compute a large constant of one value, and do not store it")
  SWITCH(preserveAsserts, "preserve-assert-op", false, "Keep assertions, which need select-tf-ops")
  SWITCH(singleUseFunctions, "guarantee-all-funcs-one-use", false, "Copy a function for each call, so that all can be inlined")
  SWITCH(finiteInfinities, "canonicalize-inf-as-min-max-float", true, "Replace infinite constants with the largest floats")
  SWITCH(reducePrecision, "reduce-type-precision", false, "Store int8 constants in int4 where they fit")
  SWITCH(disablePerChannel, "disable-per-channel", false, "Quantize each weight tensor with one scale")
  SWITCH(disablePerChannelForDense, "disable-per-channel-for-dense-layers", false, "Quantize each dense layer with one scale")
  SWITCH(lowBitQat, "low-bit-qat", false, "Keep the bit widths of FakeQuant ops")
};

TFL::PassConfig configOf(const ConverterOptions &options) {
  TFL::PassConfig config;
  config.fromStablehlo = options.fromStablehlo;
  config.lowerTensorLists = options.lowerTensorLists;
  config.customTensorLists = options.customTensorLists;
  config.dynamicUpdateSlice = options.dynamicUpdateSlice;
  config.unfoldBatchMatmul = options.unfoldBatchMatmul;
  config.unsafeBroadcastFusion = options.unsafeBroadcastFusion;
  config.unfoldSplats = options.unfoldSplats;
  config.preserveAsserts = options.preserveAsserts;
  config.singleUseFunctions = options.singleUseFunctions;
  config.finiteInfinities = options.finiteInfinities;
  config.reducePrecision = options.reducePrecision;

  TFL::QuantizationSpecs &specs = config.quantization;
  specs.disablePerChannel = options.disablePerChannel;
  specs.disablePerChannelForDense = options.disablePerChannelForDense;
  specs.disableRangeInference = specs.useFakeQuantBits = options.lowBitQat;
  ConverterOptions::Quantization quantization = options.quantization;
  if (quantization != ConverterOptions::None)
    specs.inferenceType = quantization == ConverterOptions::Float16 ? TFL::Half : TFL::QInt8;
  if (quantization == ConverterOptions::DynamicRange || quantization == ConverterOptions::Float16) {
    specs.weights = specs.dynamicRangeQuantizer = true;
    specs.inputType = specs.inferenceType;
  }
  return config;
}

// The settings that TensorFlow reads from its flags as it builds the passes.
const tflite::ConverterFlags &flagsOf(const ConverterOptions &options) {
  std::string text;
  auto set = [&](const char *field, bool isOn) { text += std::string(field) + (isOn ? ": true " : ": false "); };
  set("enable_select_tf_ops", options.selectTfOps || options.allSelectTfOps);
  set("default_to_single_batch_in_tensor_list_ops", options.singleBatch);
  set("enable_dynamic_update_slice", options.dynamicUpdateSlice);
  set("disable_fuse_mul_and_fc", options.disableFuseMulAndFc);
  set("use_fake_quant_num_bits", options.lowBitQat);
  auto *flags = reinterpret_cast<google::protobuf::Message *>(newMessage("tflite.ConverterFlags"));
  google::protobuf::TextFormat::ParseFromString(text, flags);
  return *reinterpret_cast<tflite::ConverterFlags *>(flags);
}

void addStablehloPasses(OpPassManager &passes, TFL::PassConfig config) {
  config.fromStablehlo = true;
  tensorflow::AddPreQuantizationStableHloToTfPasses("main", config, passes);
  tensorflow::AddPostQuantizationStableHloToTfPasses(config, passes);
}

void addConverter(OpPassManager &passes, const ConverterOptions &options) {
  TFL::PassConfig config = configOf(options);
  const tflite::ConverterFlags &flags = flagsOf(options);
  if (options.fromStablehlo)
    addStablehloPasses(passes, config);
  tensorflow::AddPreVariableFreezingTFToTFLConversionPasses(config, &passes);
  tensorflow::AddVariableFreezingFromGlobalTensorsPasses(flags, config, &passes);
  tensorflow::AddPostVariableFreezingTFToTFLConversionPasses("", flags, config, &passes);

  auto exportOptions = std::make_unique<SetExportOptions>();
  bool isNeeded = false;
#define COPY(field, ...) \
  exportOptions->field = options.field.getValue(); \
  isNeeded |= options.field;
  EXPORT_SWITCHES(COPY)
  if (isNeeded)
    passes.addPass(std::move(exportOptions));
}

// The pass tfl-prepare-quantize has no option for dense layers. It can be given that only as it is built.
struct PrepareQuantizeOptions : PassPipelineOptions<PrepareQuantizeOptions> {
  SWITCH(postTraining, "post-training-quantize", false, "Quantize by recorded ranges")
  SWITCH(isSigned, "quantize-signed", false, "Use signed integers")
  SWITCH(legacyFloatScale, "legacy-float-scale", false, "Work out scales in float, not in double")
  SWITCH(disablePerChannel, "disable-per-channel", false, "Quantize each weight tensor with one scale")
  Option<int> bits{*this, "activation-number-of-bits", llvm::cl::desc("8 or 16"), llvm::cl::init(8)};
};

void addPrepareQuantize(OpPassManager &passes, const PrepareQuantizeOptions &options) {
  TFL::QuantizationSpecs specs;
  specs.postTraining = options.postTraining;
  specs.inferenceType = options.bits == 16 ? TFL::QInt16 : options.isSigned ? TFL::QInt8 : TFL::QUInt8;
  specs.legacyFloatScale = options.legacyFloatScale;
  specs.disablePerChannel = options.disablePerChannel;
  specs.disablePerChannelForDense = true;
  passes.addPass(TFL::CreatePrepareQuantizePass(specs));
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
  for (StringRef text : {"", "quantization=trained from-stablehlo legalize-custom-tensor-list-ops "
                             "unfold-large-splat-constant guarantee-all-funcs-one-use reduce-type-precision"}) {
    OpPassManager pipeline("builtin.module", OpPassManager::Nesting::Implicit);
    ConverterOptions options;
    (void)options.parseFromString(text);
    addConverter(pipeline, options);
    offerPartsOf(pipeline, dialects);
  }
  offer([] { return std::make_unique<SetExportOptions>(); }, dialects);
  PassPipelineRegistration<ConverterOptions>(
      "tflite-converter", "The passes of TensorFlow's TFLite converter, as it builds them", addConverter);
  PassPipelineRegistration<PrepareQuantizeOptions>(
      "tflite-prepare-quantize-dense-per-tensor", "tfl-prepare-quantize, with one scale for each dense layer", addPrepareQuantize);
  PassPipelineRegistration<>("tflite-from-stablehlo",
                             "The passes that TensorFlow's TFLite converter runs first on StableHLO and XlaCallModule",
                             [](OpPassManager &passes) { addStablehloPasses(passes, {}); });
}
