//! What the command line says about how the VM runs. The launcher fills these in; nothing here parses text.

use std::sync::OnceLock;

use crate::log::Log;

/// A way to run a method, slowest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    Interpreter,
    Baseline,
    Optimized,
}

/// What a `-XX:CompileCommand` asks for the methods that its pattern matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Directive {
    /// Never compile or inline them.
    Exclude,
    /// Compile nothing else.
    CompileOnly,
    DontInline,
    Inline,
    /// If they are static, empty and give nothing, optimized code computes their arguments and makes no call.
    Blackhole,
    /// Print the optimizing compiler's IR for them.
    PrintIr,
    /// Hold them in one tier.
    Hold(Tier),
    /// List their code whenever they are compiled.
    Print,
    /// Optimize them by the end of the run, however seldom they ran, and list that code.
    Show,
}

/// A class name (with `/`) and a method name, each of which may start or end with `*`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MethodPattern {
    pub class: String,
    pub method: String,
    /// How the method's descriptor starts.
    pub descriptor: String,
}

impl MethodPattern {
    pub fn new(class: impl Into<String>, method: impl Into<String>) -> Self {
        Self { class: class.into(), method: method.into(), descriptor: String::new() }
    }

    /// Whether the names match, whatever the descriptor.
    pub fn matches(&self, class: &str, method: &str) -> bool {
        matches_wildcards(&self.class, class) && matches_wildcards(&self.method, method)
    }
}

/// A `*` in the pattern stands for any text, and every other character for itself.
pub fn matches_wildcards(pattern: &str, text: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    let between = text.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    between.and_then(|text| middle.split('*').try_fold(text, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

/// Declares each `-XX:` flag once: its field, its type and default, its name and its help text.
macro_rules! flags {
    ($($field:ident: $type:ty = $default:expr, $name:literal, $help:literal;)*) => {
        /// The `-XX:` flags that hold one plain value.
        #[derive(Clone, Debug)]
        pub struct Flags {
            $(#[doc = $help] pub $field: $type,)*
        }

        impl Default for Flags {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }

        impl Flags {
            /// Each flag's name and help text.
            pub const HELP: &[(&str, &str)] = &[$(($name, $help),)*];

            pub fn by_name(&mut self, name: &str) -> Option<FlagValue<'_>> {
                match name {
                    $($name => Some((&mut self.$field).into()),)*
                    _ => None,
                }
            }
        }
    };
}

/// Where the value of one flag goes.
pub enum FlagValue<'a> {
    Switch(&'a mut bool),
    /// A whole number, which may be written with `k`, `m` or `g`.
    Number(&'a mut usize),
    Factor(&'a mut f64),
}

impl<'a> From<&'a mut bool> for FlagValue<'a> {
    fn from(value: &'a mut bool) -> Self {
        Self::Switch(value)
    }
}

impl<'a> From<&'a mut usize> for FlagValue<'a> {
    fn from(value: &'a mut usize) -> Self {
        Self::Number(value)
    }
}

impl<'a> From<&'a mut f64> for FlagValue<'a> {
    fn from(value: &'a mut f64) -> Self {
        Self::Factor(value)
    }
}

flags! {
    max_heap: usize = 0, "MaxHeapSize", "The largest heap, as -Xmx; 0 is a share of the machine's memory.";
    initial_heap: usize = 0, "InitialHeapSize", "The heap does not shrink below this, as -Xms.";
    max_ram: usize = 0, "MaxRAM", "The memory that the heap's shares are taken of; 0 is the machine's or the container's.";
    max_ram_percentage: f64 = 25.0, "MaxRAMPercentage", "The largest heap's share of that memory.";
    min_ram_percentage: f64 = 50.0, "MinRAMPercentage", "Its share where that gives less than 125 MB.";
    initial_ram_percentage: f64 = 0.0, "InitialRAMPercentage", "The share that stands for -Xms.";
    use_container_support: bool = true, "UseContainerSupport", "Keep to the control group's limits on memory and processors.";
    active_processor_count: usize = 0, "ActiveProcessorCount", "The number of processors to assume; 0 counts them.";
    object_alignment: usize = 0, "ObjectAlignmentInBytes", "What every object's size is a multiple of; 0 is the least that reaches the whole heap.";
    max_metaspace: usize = 0, "MaxMetaspaceSize", "The most class metadata; 0 is all the room that there is.";
    enable_contended: bool = true, "EnableContended", "Pad the fields and classes that have @Contended.";
    restrict_contended: bool = true, "RestrictContended", "Do that only in the JDK's classes.";
    contended_padding: usize = 128, "ContendedPaddingWidth", "The bytes of such padding.";
    restrict_reserved_stack: bool = true, "RestrictReservedStack", "Honour @ReservedStackAccess only in the JDK's classes.";
    system_barrier: bool = true, "UseSystemMemoryBarrier", "Spare native calls and unlocking a fence; safepoints and contention then ask Linux for one.";
    reduce_signal_usage: bool = false, "ReduceSignalUsage", "Leave SIGINT, SIGTERM, SIGHUP and SIGQUIT alone, as -Xrs.";
    max_file_limit: bool = true, "MaxFDLimit", "Raise the limit on open files as far as the system allows.";
    check_jni: bool = false, "CheckJNICalls", "Check how native code uses JNI, as -Xcheck:jni.";
    exit_on_out_of_memory: bool = false, "ExitOnOutOfMemoryError", "Exit with status 3 when the heap or the room for classes runs out.";
    crash_on_out_of_memory: bool = false, "CrashOnOutOfMemoryError", "Crash then, with a log.";
    create_core_dump: bool = true, "CreateCoredumpOnCrash", "End a crash with SIGABRT; switched off, with status 1.";
    error_file_to_stdout: bool = false, "ErrorFileToStdout", "Write the crash log to standard output.";
    error_file_to_stderr: bool = false, "ErrorFileToStderr", "Write it to standard error.";
    disable_explicit_gc: bool = false, "DisableExplicitGC", "Have System.gc() do nothing.";
    soft_reference_milliseconds: usize = 1000, "SoftRefLRUPolicyMSPerMB", "How long a soft reference outlasts its last use, for each free megabyte.";
    class_unloading: bool = true, "ClassUnloading", "Unload the classes of unreachable loaders; -Xnoclassgc turns it off.";
    stack_traces: bool = true, "StackTraceInThrowable", "Record a stack trace in each throwable.";
    max_stack_trace_depth: usize = 1024, "MaxJavaStackTraceDepth", "The most frames in it; 0 is all.";
    print_concurrent_locks: bool = false, "PrintConcurrentLocks", "List each thread's java.util.concurrent locks in a thread dump.";
    redirect_forked_java: bool = true, "RedirectForkedJava", "Start Derny where the program starts the JDK's java.";
    management_server: bool = false, "ManagementServer", "Start the JMX agent, as any -Dcom.sun.management property does.";
    print_flags_final: bool = false, "PrintFlagsFinal", "Print the value of each of these flags at the start.";
    print_command_line_flags: bool = false, "PrintCommandLineFlags", "Print those that differ from their defaults, in one line.";
    print_vm_options: bool = false, "PrintVMOptions", "Print each -XX: option that was given.";
    print_warnings: bool = true, "PrintWarnings", "Warn of options that have no effect.";
    code_cache_size: usize = 240 << 20, "ReservedCodeCacheSize", "The room for generated code.";
    print_compilation: bool = false, "PrintCompilation", "Print a line for each compilation and invalidation.";
    print_inlining: bool = false, "PrintInlining", "Print what each optimizing compilation inlines, and why.";
    print_assembly: bool = false, "PrintAssembly", "List the code of every compiled method.";
    print_nmethods: bool = false, "PrintNMethods", "The same as PrintAssembly.";
    print_opto_assembly: bool = false, "PrintOptoAssembly", "Print the optimizer's own listing; switched off, PrintAssembly omits it.";
    print_interpreter: bool = false, "PrintInterpreter", "List the interpreter's templates.";
    print_stub_code: bool = false, "PrintStubCode", "List the runtime's stubs.";
    print_adapter_handlers: bool = false, "PrintAdapterHandlers", "List the adapters into and out of the interpreter.";
    print_native_nmethods: bool = false, "PrintNativeNMethods", "List the wrappers of native methods.";
    print_signature_handlers: bool = false, "PrintSignatureHandlers", "The same as PrintNativeNMethods.";
    log_compilation: bool = false, "LogCompilation", "Write the XML log that JITWatch and JMH's perfasm read.";
    display_vm_output: bool = true, "DisplayVMOutput", "Print listings and traces; switched off, they go to the XML log alone.";
    display_vm_output_to_stderr: bool = false, "DisplayVMOutputToStderr", "Print them to standard error.";
    print_deoptimization: bool = false, "PrintDeoptimization", "Print a line for each deoptimized frame.";
    print_gc: bool = false, "PrintGC", "Print a line for each collection, as -verbose:gc.";
    print_class_loading: bool = false, "TraceClassLoading", "Print a line for each class, as -verbose:class.";
    perf_map: bool = false, "PerfMap", "Name generated code in /tmp/perf-PID.map, for perf.";
    dump_perf_map_at_exit: bool = false, "DumpPerfMapAtExit", "Write that file at exit, with HotSpot's names.";
    perf_jit_dump: bool = false, "PerfJitDump", "Write code and line numbers to jit-PID.dump, for perf inject --jit.";
    gdb_jit: bool = false, "GdbJit", "Tell GDB the names, lines and frames of generated code.";
    background_compilation: bool = true, "BackgroundCompilation", "Keep running while a method is optimized; -Xbatch turns it off.";
    compile_threshold_scaling: f64 = 1.0, "CompileThresholdScaling", "Multiplies the counts at which methods are compiled.";
    on_stack_replacement: bool = true, "UseOnStackReplacement", "Enter compiled code from a running loop.";
    scavenge_a_lot: bool = false, "ScavengeALot", "Collect the nursery at every Nth allocation.";
    deoptimize_a_lot: bool = false, "DeoptimizeALot", "Deoptimize the thread's frames at every Nth poll.";
    refine_a_lot: bool = false, "RefineALot", "Take a sample at every Nth poll, so that much code is refined, and soon.";
    stress_interval: usize = 10_000, "StressInterval", "The N of ScavengeALot, DeoptimizeALot and RefineALot.";
    first_object_id: usize = 1, "FirstObjectId", "The id that the first object gets from a tool.";
    verify_heap: bool = false, "VerifyHeap", "Check every reference before and after each collection.";
    refine: bool = true, "RefineHotCode", "Compile the hottest code again, with a profile for each calling context.";
    prune_by_context: bool = true, "PruneByContext", "Leave out of refined code what only other callers have needed.";
    inline: bool = true, "Inline", "Inline calls in optimized code.";
    hot_inline_size: usize = 325, "FreqInlineSize", "The most bytes of bytecode that are inlined at a hot call.";
    inline_small_code: usize = 3000, "InlineSmallCode", "A method whose optimized code has more bytes is not inlined.";
    inlining_budget: usize = 5000, "InliningBudget", "After so many bytes of bytecode, only loops' calls are inlined.";
    prune_branches: bool = true, "PruneBranches", "Leave out of optimized code what the profile has never seen run.";
    use_type_profile: bool = true, "UseTypeProfile", "Speculate on the classes that calls and casts have seen.";
    use_hierarchy: bool = true, "UseCHA", "Speculate on the classes that have been loaded.";
    use_intrinsics: bool = true, "InlineIntrinsics", "Have the optimizer build its own code for known library methods.";
    string_intrinsics: bool = true, "UseStringIntrinsics", "Order, search, hash and encode strings with native code.";
    base64_intrinsics: bool = true, "UseBASE64Intrinsics", "Encode and decode Base64 with native code.";
    checksum_intrinsics: bool = true, "UseCRC32Intrinsics", "Compute CRC32, CRC32C and Adler32 with the VM's own code.";
    digest_intrinsics: bool = true, "UseSHA", "Compute MD5, SHA-1 and SHA-2 with native code.";
    cipher_intrinsics: bool = true, "UseAESIntrinsics", "Run AES, its modes and GCM's hash on the processor's instructions.";
    big_integer_intrinsics: bool = true, "UseMultiplyToLenIntrinsic", "Compute BigInteger's products with native code.";
    math_intrinsics: bool = true, "UseLibmIntrinsic", "Compute Math's exp, log and pow, and half-precision floats, with native code in every tier.";
    sort_intrinsics: bool = true, "UseSortIntrinsics", "Sort arrays of numbers with native code.";
    vector_api: bool = true, "EnableVectorSupport", "Compile the Vector API to vector instructions.";
    value_numbering: bool = true, "UseValueNumbering", "Reuse equal values and earlier loads across the whole graph.";
    escape_analysis: bool = true, "DoEscapeAnalysis", "Allocate an object only where it escapes.";
    eliminate_locks: bool = true, "EliminateLocks", "Drop the locking of objects that are held already or do not escape.";
    coarsen_locks: bool = true, "CoarsenLocks", "Keep a monitor that is left and entered again at once.";
    eliminate_exceptions: bool = true, "EliminateExceptions", "Do not make the exception of a failed check if its handler ignores it.";
    carry_loads: bool = true, "CarryLoads", "Keep a number that a loop loads and stores back in a register between its trips.";
    allocation_prefetch: usize = 1, "AllocatePrefetchStyle", "Unless this is 0, each allocation prefetches memory that later ones will use.";
    copy_loop_heads: bool = true, "CopyLoopHeads", "End a trip with a copy of the loop's start, such as an interpreter's dispatch.";
    test_cards: bool = true, "UseCondCardMark", "Let optimized code write a card only if it is not dirty yet.";
    eliminate_boxes: bool = true, "EliminateAutoBox", "Drop the results of Integer.valueOf and its kin that are only unboxed.";
    if_conversion: bool = true, "UseConditionalMoves", "Turn unpredictable branches into conditional moves.";
    loop_invariants: bool = true, "UseLoopInvariantMotion", "Move what does not change out of loops.";
    range_check_elimination: bool = true, "RangeCheckElimination", "Check the indices of a counted loop once, before it.";
    peel_loops: bool = true, "UseLoopPeeling", "Copy a loop's first trip, where that takes checks out of the others.";
    remove_counting_loops: bool = true, "RemoveCountingLoops", "Replace a loop that only counts with its results.";
    most_unrolled: usize = 4, "LoopMaxUnroll", "The most trips of a small counted loop for one test and poll; 1 unrolls none.";
    unroll_exits: bool = true, "UnrollLoopsWithExits", "Unroll loops that can also end before their counter does.";
    unswitch_loops: bool = true, "LoopUnswitching", "Copy a loop for each outcome of a branch that does not change in it.";
    unite_counters: bool = true, "UniteCounters", "Compute an index that moves in step with a loop's counter from that.";
    align_vectors: bool = true, "AlignVector", "Start a long vector loop with single trips, until its stores are aligned.";
    vectorize: bool = true, "UseSuperWord", "Run simple counted loops on vectors.";
    elide_final_field_probes: bool = true, "ElideFinalFieldProbes", "Plan no race checks on final fields, where they can find nothing.";
    forget_ordered_accesses: bool = true, "ForgetOrderedAccesses", "Keep no race record of an access that is before every thread.";
    elide_local_probes: bool = true, "ElideLocalProbes", "Drop the probes on objects that do not escape, if the tool allows.";
    sink_counts: bool = true, "SinkCounts", "Make one add of all the counts of --count on a path.";
    merge_probes: bool = true, "MergeProbes", "Drop probes that repeat an earlier one, if the tool allows, and merge counts.";
    dormant_probes: bool = true, "DormantProbes", "Compile without the race detector's probes until a thread starts.";
    sample_mask_in_register: bool = true, "SampleMaskInRegister", "Keep what sampled probes test in a register.";
    bare_twins: bool = true, "BareTwins", "Give optimized code a copy without the tests of its sampled probes.";
    hoist_probe_tests: bool = true, "HoistProbeTests", "Test before a loop whether its sampled probes can fire.";
    use_value_classes: bool = true, "UseValueClasses", "Make values of the classes that @derny.Value or -XX:ValueClasses names.";
    flatten_values: bool = true, "FlattenValues", "Store values inside their fields and arrays, where they fit.";
    scalarize_values: bool = true, "ScalarizeValueCalls", "Have optimized code pass and return values as their fields.";
    verify_ir: bool = cfg!(debug_assertions), "VerifyIR", "Check the optimizer's IR after each pass, and its use of registers.";
    check_passes: bool = false, "CheckPasses", "Run the optimizer's IR before and after each pass, and stop at a difference.";
    print_ir_after_each_pass: bool = false, "PrintIRAfterEachPass", "Have CompileCommand=printir show more than the last stage.";
    use_avx: usize = 3, "UseAVX", "Below 3, vectors keep to AVX2. Below 2, generated code keeps to SSE4.2.";
    helpful_null_messages: bool = true, "ShowCodeDetailsInExceptionMessages", "Say in a NullPointerException what was null.";
}

/// Which classes are verified.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Verification {
    None,
    /// Those outside the boot loader.
    #[default]
    Remote,
    All,
}

/// Everything that shapes a run of the VM.
#[derive(Clone, Debug)]
pub struct Options {
    pub flags: Flags,
    /// `-Xint` and `-XX:TieredStopAtLevel`.
    pub highest_tier: Tier,
    /// `-Xcomp`.
    pub compile_at_first_call: bool,
    /// `-Xss`, in bytes.
    pub stack_size: usize,
    /// `--enable-preview`.
    pub enable_preview: bool,
    /// `-Xverify`.
    pub verification: Verification,
    pub compile_commands: Vec<(Directive, MethodPattern)>,
    /// `-XX:ValueClasses`. Each pattern takes any method.
    pub value_classes: Vec<MethodPattern>,
    /// `--finalization`.
    pub finalization: bool,
    /// `-Xlog`, and the flags that stand for one.
    pub logs: Vec<Log>,
    /// Each `-XX:OnOutOfMemoryError`: shell commands with `;` between them.
    pub on_out_of_memory: Vec<String>,
    /// The same for `-XX:OnError`.
    pub on_error: Vec<String>,
    /// `-XX:ErrorFile`.
    pub error_file: Option<String>,
    /// The highest major version of class files that the library supports. It is filled in when the VM is created.
    pub newest_class_version: u16,
    /// So is this.
    pub probing: Probing,
}

/// What the installed tools change in the layers that know no tool.
#[derive(Clone, Copy, Debug, Default)]
pub struct Probing {
    pub has_tools: bool,
    /// Each Java frame has a word for its callers.
    pub keeps_stacks: bool,
    /// Polls count work, by which sampling periods are measured.
    pub counts_work: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            flags: Flags::default(),
            highest_tier: Tier::Optimized,
            compile_at_first_call: false,
            stack_size: 1 << 20,
            enable_preview: false,
            verification: Verification::default(),
            compile_commands: Vec::new(),
            value_classes: Vec::new(),
            finalization: true,
            logs: Vec::new(),
            on_out_of_memory: Vec::new(),
            on_error: Vec::new(),
            error_file: None,
            newest_class_version: 0,
            probing: Probing::default(),
        }
    }
}

static OPTIONS: OnceLock<Options> = OnceLock::new();

pub fn install(options: Options) {
    OPTIONS.set(options).expect("a process holds one VM");
}

/// The options of this process's VM.
pub fn options() -> &'static Options {
    OPTIONS.get().expect("the VM has been created")
}

/// For a crash, which may come before the VM exists.
pub(crate) fn if_installed() -> Option<&'static Options> {
    OPTIONS.get()
}

pub fn flags() -> &'static Flags {
    &options().flags
}

pub fn probing() -> Probing {
    options().probing
}
