// IREE's compiler library exports MLIR's C API itself. Its back ends, its flags and iree-compile's
// pipeline belong to a compiler session, which this file keeps.
#include "glue.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/CommandLine.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace mlir;

extern "C" {
void ireeCompilerGlobalInitialize();
void ireeCompilerRegisterDialects(MlirDialectRegistry);
void *ireeCompilerSessionCreate();
void *ireeCompilerSessionSetFlags(void *session, int count, const char *const *flags);
MlirContext ireeCompilerSessionBorrowContext(void *session);
const char *ireeCompilerErrorGetMessage(void *error);
void ireeCompilerErrorDestroy(void *error);
void *ireeCompilerInvocationCreate(void *session);
bool ireeCompilerInvocationImportBorrowModule(void *invocation, MlirOperation module);
void ireeCompilerInvocationSetCompileFromPhase(void *invocation, const char *phase);
void ireeCompilerInvocationSetCompileToPhase(void *invocation, const char *phase);
bool ireeCompilerInvocationPipeline(void *invocation, int pipeline);
int ireeCompilerRunLldMain(int count, const char **words);
}

namespace {
// The layouts of IREE 3.10's TargetRegistry and of a pass's option `target-registry`. IREE
// installs no header for them and exports none of their functions.
struct TargetRegistry {
  llvm::StringMap<void *> devices;
  llvm::SmallVector<void *> ownedDevices;
  llvm::StringMap<void *> backends;
};
struct RegistryOption : llvm::cl::Option {
  TargetRegistry *registry;
};

// Passes point into these, so neither is ever destroyed.
void *session, *invocation;
// One of IREE's `iree_compiler_pipeline_t`.
int pipelineKind;
// While this is set, a pass manager that is run hands its passes to it instead.
OpPassManager *receiver;

// IREE's API builds a pipeline only in order to run it.
bool buildPipeline(OpPassManager &manager, int kind) {
  receiver = &manager;
  bool isBuilt = ireeCompilerInvocationPipeline(invocation, kind);
  receiver = nullptr;
  return isBuilt;
}

TargetRegistry *registryOf(OpPassManager &manager) {
  for (Pass &pass : manager.getPasses())
    for (auto *option : pass.passOptions.options)
      if (option->getArgStr() == "target-registry")
        return static_cast<RegistryOption *>(const_cast<llvm::cl::Option *>(option->getOption()))->registry;
  return nullptr;
}

// A pass that is built by name finds its back ends here, as it does in iree-opt.
TargetRegistry &globalRegistry() {
  OpPassManager manager("builtin.module");
  (void)parsePassPipeline("iree-hal-verify-devices", manager);
  return *registryOf(manager);
}
} // namespace

// This library is searched before IREE's, so IREE's calls of the next two functions arrive here.
__attribute__((visibility("default"))) LogicalResult PassManager::run(Operation *op) {
  if (!receiver) {
    static void *run = dlsym(RTLD_NEXT, "_ZN4mlir11PassManager3runEPNS_9OperationE");
    return reinterpret_cast<LogicalResult (*)(PassManager *, Operation *)>(run)(this, op);
  }
  for (auto at = begin(); at != end(); ++at)
    receiver->addPass(std::move(*at.wrapped()));
  return success();
}

// IREE links CPU code with a shell command, and a worker starts no program. The same linker is in
// IREE's library, so a copy of this process runs that, since it exits. Any other command fails.
PASSWALK_API int system(const char *command) {
  std::string text = command;
  auto [options, files] = StringRef(command).split(" --hash-style=sysv ");
  SmallVector<StringRef> words, inputs;
  files.consume_front("--strip-debug ");
  files.split(inputs, ' ');
  // An input can name an object file, whose name must not be taken for an option.
  if (!options.starts_with("LLD_VERSION=IREE passwalk-lld -flavor gnu ") ||
      !llvm::all_of(inputs, [](StringRef file) { return file.starts_with("/"); })) {
    llvm::errs() << "the iree engine starts no program, so it did not run: " << command << "\n";
    return -1;
  }
  std::vector<const char *> arguments;
  char *rest = text.data();
  while (const char *word = strsep(&rest, " "))
    arguments.push_back(word);
  arguments.push_back("--threads=1");
  pid_t linker = fork();
  if (linker == 0) {
    putenv(text.data());
    _exit(ireeCompilerRunLldMain(arguments.size() - 1, arguments.data() + 1));
  }
  int status = -1;
  while (linker > 0 && waitpid(linker, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

PASSWALK_API void passwalkRegister(MlirDialectRegistry registry) {
  setenv("IREE_LLVM_EMBEDDED_LINKER_PATH", "passwalk-lld", true);
  ireeCompilerGlobalInitialize();
  ireeCompilerRegisterDialects(registry);
  registerPassPipeline(
      "iree-compile", "All that iree-compile runs, as its flags choose",
      [](OpPassManager &manager, StringRef options, function_ref<LogicalResult(const Twine &)> report) {
        if (!options.empty())
          return report("it has no options, and takes iree-compile's flags instead");
        return success(invocation && buildPipeline(manager, pipelineKind));
      },
      [](function_ref<void(const detail::PassOptions &)> describe) { describe(detail::PassOptions()); });
}

// Starts a session with no flags.
PASSWALK_API void passwalkIreeBeginSession() {
  if (session)
    llvm::cl::ResetAllOptionOccurrences();
  // A session takes over what this holds, and aborts if it has a back end twice.
  globalRegistry() = {};
  session = ireeCompilerSessionCreate();
  invocation = nullptr;
}

// Some flags belong to the session, some to the process, and some to both.
PASSWALK_API bool passwalkIreeSetFlag(const char *flag, bool isForProcess) {
  if (isForProcess) {
    const char *words[] = {"", flag};
    return llvm::cl::ParseCommandLineOptions(2, words, "", &llvm::nulls());
  }
  void *error = ireeCompilerSessionSetFlags(session, 1, &flag);
  ireeCompilerErrorDestroy(error);
  return !error;
}

// Starts the back ends with the flags that were set. IREE writes its errors to standard error.
PASSWALK_API bool passwalkIreeActivate(const char *fromPhase, const char *toPhase, int kind) {
  MlirContext context = ireeCompilerSessionBorrowContext(session);
  if (!context.ptr)
    return false;
  // A worker with threads cannot be forked.
  unwrap(context)->disableMultithreading();
  // The pipeline for one executable is built only for a module that has one.
  const char *text = kind == 1 ? "module { hal.executable private @only {} }" : "module {}";
  MlirModule module = mlirModuleCreateParse(context, wrap(StringRef(text)));
  invocation = ireeCompilerInvocationCreate(session);
  OpPassManager whole("builtin.module");
  if (!ireeCompilerInvocationImportBorrowModule(invocation, mlirModuleGetOperation(module)) ||
      !buildPipeline(whole, 0) || !registryOf(whole))
    return false;
  TargetRegistry &global = globalRegistry();
  global.devices = registryOf(whole)->devices;
  global.backends = registryOf(whole)->backends;
  ireeCompilerInvocationSetCompileFromPhase(invocation, fromPhase);
  ireeCompilerInvocationSetCompileToPhase(invocation, toPhase);
  pipelineKind = kind;
  return true;
}
