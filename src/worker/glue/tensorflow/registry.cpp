// Registers TensorFlow's dialects and passes, as tf-opt and its sibling tools do together.
#include "abi.h"

#include "mlir/Pass/PassRegistry.h"

#include <dlfcn.h>

using namespace mlir;
using OwnedPass = std::unique_ptr<Pass>;

struct TSL_Status;
extern "C" TSL_Status *TF_NewStatus();

namespace tensorflow {
std::string ExperimentalRunPassPipeline(const std::string &, const std::string &, bool, TSL_Status *);
void AddPreQuantizationStableHloToTfPasses(StringRef, const TFL::PassConfig &, OpPassManager &);
void AddPostQuantizationStableHloToTfPasses(const TFL::PassConfig &, OpPassManager &);
void AddPreVariableFreezingTFToTFLConversionPasses(const TFL::PassConfig &, OpPassManager *);
void AddVariableFreezingFromGlobalTensorsPasses(const tflite::ConverterFlags &, const TFL::PassConfig &, OpPassManager *);
void AddPostVariableFreezingTFToTFLConversionPasses(StringRef, const tflite::ConverterFlags &, const TFL::PassConfig &, OpPassManager *);
namespace tfrt_compiler {
void RegisterTPULowerClusterToRuntimeOpsPassPipeline();
void RegisterNonTPULowerClusterToRuntimeOpsPassPipeline();
} // namespace tfrt_compiler
namespace tf2xla::internal { OwnedPass CreateTPUClusterFormationPass(bool); }
} // namespace tensorflow
namespace stablehlo::quantization { class QuantizationSpecs; }
namespace xla { void RegisterAllHloDialects(DialectRegistry &); }
namespace mlir {
namespace func { void registerAllExtensions(DialectRegistry &); }
namespace quant::stablehlo {
void RegisterPassPipelines();
void AddStablehloQuantToIntPasses(OpPassManager &);
OwnedPass CreateLiftQuantizableSpotsAsFunctionsPass(const ::stablehlo::quantization::QuantizationSpecs &);
} // namespace quant::stablehlo
namespace TFTPU { OwnedPass CreateTPURewritePass(StringRef); }
namespace tfg {
OwnedPass CreateRegionToFunctionalPass(bool);
OwnedPass CreateRemapperPass(bool, bool);
} // namespace tfg
namespace TFL {
class OptimizePass;
template <typename T> OwnedPass Create(const detail::PassOptions &);
} // namespace TFL
} // namespace mlir

namespace {
const char *const constructors[] = {
#include "constructors.inc"
};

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

// The registered pass chooses no method for what it lifts, and then nothing is quantized.
void addStaticRangeLifting(OpPassManager &passes) {
  auto *specs = newMessage("stablehlo.quantization.QuantizationSpecs");
  google::protobuf::TextFormat::ParseFromString(R"(
    specs { matcher { function_name { regex: ".*(dot_general|gather).*" } } method { static_range_ptq {} } }
    specs { matcher { function_name { regex: "composite_conv.*" } }
            method { static_range_ptq { input_quantized_types { key: 1 value { dimension_specs { dimension: 3 } } } } } })",
                                                reinterpret_cast<google::protobuf::Message *>(specs));
  passes.addPass(quant::stablehlo::CreateLiftQuantizableSpotsAsFunctionsPass(
      *reinterpret_cast<::stablehlo::quantization::QuantizationSpecs *>(specs)));
}

// Registers a pass unless its name is taken, and takes note of its dialects either way.
void offer(const PassAllocatorFunction &make, DialectRegistry &dialects) {
  OwnedPass pass = make();
  pass->getDependentDialects(dialects);
  StringRef name = pass->getArgument();
  if (!name.empty() && !PassInfo::lookup(name) && !PassPipelineInfo::lookup(name))
    registerPass(make);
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

// The symbol of a function without arguments, such as `a::b::f`.
std::string mangle(StringRef name) {
  std::string symbol = "_ZN";
  for (StringRef part : llvm::split(name, "::"))
    symbol += std::to_string(part.size()) + part.str();
  return symbol + "Ev";
}
} // namespace

PASSWALK_API void passwalkRegister(MlirDialectRegistry registry) {
  DialectRegistry &dialects = *unwrap(registry);
  // This is the only exported way to TensorFlow's own list of passes.
  tensorflow::ExperimentalRunPassPipeline("", "", false, TF_NewStatus());
  tensorflow::tfrt_compiler::RegisterTPULowerClusterToRuntimeOpsPassPipeline();
  tensorflow::tfrt_compiler::RegisterNonTPULowerClusterToRuntimeOpsPassPipeline();
  quant::stablehlo::RegisterPassPipelines();
  xla::RegisterAllHloDialects(dialects);
  func::registerAllExtensions(dialects);

  for (const char *name : constructors)
    offer(reinterpret_cast<OwnedPass (*)()>(dlsym(RTLD_DEFAULT, mangle(name).c_str())), dialects);
  offer([] { return tensorflow::tf2xla::internal::CreateTPUClusterFormationPass(false); }, dialects);
  offer([] { return TFTPU::CreateTPURewritePass(""); }, dialects);
  offer([] { return tfg::CreateRegionToFunctionalPass(false); }, dialects);
  offer([] { return tfg::CreateRemapperPass(false, false); }, dialects);
  offer([] { return TFL::Create<TFL::OptimizePass>(detail::PassOptions()); }, dialects);
  for (auto quantization : {ConverterOptions::None, ConverterOptions::Trained}) {
    OpPassManager pipeline("builtin.module", OpPassManager::Nesting::Implicit);
    addConverter(pipeline, quantization, quantization == ConverterOptions::Trained);
    offerPartsOf(pipeline, dialects);
  }
  PassPipelineRegistration<>("stablehlo-lift-for-calibration",
                             "Lift convolutions, dots and gathers for StableHLO's static-range quantizer",
                             addStaticRangeLifting);
  PassPipelineRegistration<>("stablehlo-quant-to-int", "Lower StableHLO's quantized types to integer arithmetic",
                             quant::stablehlo::AddStablehloQuantToIntPasses);
  PassPipelineRegistration<ConverterOptions>(
      "tflite-converter", "The passes of TensorFlow's TFLite converter, as it builds them",
      [](OpPassManager &passes, const ConverterOptions &options) {
        addConverter(passes, options.quantization, options.fromStablehlo);
      });
}

PASSWALK_API bool passwalkSetToolOption(MlirStringRef name, MlirStringRef value) {
  llvm::cl::Option *option = llvm::cl::getRegisteredOptions().lookup(unwrap(name));
  return option && (option->reset(), !option->addOccurrence(0, unwrap(name), unwrap(value)));
}
