// Hands a module in the LLVM dialect to LLVM's optimizer and code generator.
#include "glue.h"

#include "mlir/ExecutionEngine/OptUtils.h"
#include "mlir/Target/LLVMIR/Dialect/All.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "mlir/Target/LLVMIR/LLVMTranslationInterface.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"

enum class PasswalkCode : uint32_t { LlvmIr, Assembly, Object };

PASSWALK_API void passwalkRegisterTranslations(MlirContext context) {
  mlir::DialectRegistry registry;
  mlir::registerAllToLLVMIRTranslations(registry);
  unwrap(context)->appendDialectRegistry(registry);
}

PASSWALK_API bool passwalkDialectTranslates(MlirOperation op) {
  return llvm::isa_and_present<mlir::LLVMTranslationDialectInterface>(unwrap(op)->getDialect());
}

// An empty triple is this machine's.
PASSWALK_API void passwalkNormalizeTriple(MlirStringRef triple, PasswalkSink sink) {
  sink(triple.length ? llvm::Triple::normalize(unwrap(triple)) : llvm::sys::getProcessTriple());
}

struct PasswalkTarget {
  MlirStringRef triple, cpu, features, abi;
};

// Null, with a message, for a triple or CPU that LLVM lacks.
PASSWALK_API llvm::TargetMachine *passwalkMachineCreate(const PasswalkTarget *names, uint32_t level,
                                                        PasswalkSink errors) {
  llvm::InitializeAllTargets();
  llvm::InitializeAllTargetMCs();
  llvm::InitializeAllAsmPrinters();
  llvm::InitializeAllAsmParsers();
  llvm::Triple triple(unwrap(names->triple));
  std::string error, features = unwrap(names->features).str(), cpu = unwrap(names->cpu).str();
  const llvm::Target *target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (!target)
    return errors("LLVM has no back end for the triple '" + triple.str() + "'"), nullptr;
  if (cpu == "native") {
    cpu = llvm::sys::getHostCPUName();
    for (auto &feature : llvm::sys::getHostCPUFeatures())
      features += (feature.second ? ",+" : ",-") + feature.first().str();
  }
  std::unique_ptr<llvm::MCSubtargetInfo> subtargets(target->createMCSubtargetInfo(triple, "", ""));
  if (!cpu.empty() && !subtargets->isCPUStringValid(cpu))
    return errors("LLVM knows no CPU '" + cpu + "' for " + triple.str()), nullptr;
  llvm::TargetOptions options;
  options.MCOptions.ABIName = unwrap(names->abi).str();
  return target->createTargetMachine(triple, cpu, llvm::StringRef(features).ltrim(','), options,
                                     llvm::Reloc::PIC_, std::nullopt, *llvm::CodeGenOpt::getLevel(level));
}

PASSWALK_API uint32_t passwalkPointerBits(llvm::TargetMachine *machine) {
  return machine->getPointerSizeInBits(0);
}

// Failures are reported as diagnostics.
PASSWALK_API bool passwalkCompile(MlirOperation root, llvm::TargetMachine *machine, PasswalkCode code,
                                  MlirStringRef runtime, PasswalkSink sink) {
  mlir::Operation *op = unwrap(root);
  // Translation reads sizes and alignments from the module, so the target must be there first.
  llvm::DataLayout layout = machine->createDataLayout();
  auto text = [&](const std::string &value) { return mlir::StringAttr::get(op->getContext(), value); };
  op->setAttr("llvm.data_layout", text(layout.getStringRepresentation()));
  op->setAttr("llvm.target_triple", text(machine->getTargetTriple().str()));

  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module = mlir::translateModuleToLLVMIR(op, context);
  if (!module)
    return false;
  // LLVM IR must say all that the machine knows, for whoever compiles it later.
  for (llvm::Function &function : *module) {
    if (function.isDeclaration())
      continue;
    if (!machine->getTargetCPU().empty())
      function.addFnAttr("target-cpu", machine->getTargetCPU());
    if (!machine->getTargetFeatureString().empty() && !function.hasFnAttribute("target-features"))
      function.addFnAttr("target-features", machine->getTargetFeatureString());
    // On Arm, a function that may throw needs the unwinder's library.
    if ((machine->getTargetTriple().isARM() || machine->getTargetTriple().isThumb()) &&
        !function.hasPersonalityFn())
      function.setDoesNotThrow();
  }
  if (module->getPICLevel() == llvm::PICLevel::NotPIC)
    module->setPICLevel(llvm::PICLevel::BigPIC);
  if (llvm::StringRef abi = machine->Options.MCOptions.getABIName(); !abi.empty())
    module->setModuleFlag(llvm::Module::Error, "target-abi", llvm::MDString::get(context, abi));
  if (unsigned level = unsigned(machine->getOptLevel())) {
    if (llvm::Error error = mlir::makeOptimizingTransformer(level, 0, machine)(module.get()))
      return mlir::emitError(op->getLoc(), llvm::toString(std::move(error))), false;
  }
  // The optimizer would drop these functions, since only the code generator calls them.
  llvm::SMDiagnostic problem;
  std::string source = unwrap(runtime).str();
  if (!source.empty() && llvm::parseAssemblyInto({source, "runtime"}, module.get(), nullptr, problem))
    return mlir::emitError(op->getLoc(), problem.getMessage()), false;

  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  if (code == PasswalkCode::LlvmIr) {
    module->print(stream, nullptr);
  } else {
    auto type = code == PasswalkCode::Object ? llvm::CodeGenFileType::ObjectFile
                                             : llvm::CodeGenFileType::AssemblyFile;
    llvm::legacy::PassManager generator;
    if (machine->addPassesToEmitFile(generator, stream, nullptr, type))
      return mlir::emitError(op->getLoc(), "this target cannot write that kind of file"), false;
    generator.run(*module);
  }
  sink(bytes);
  return true;
}
