//! HotSpot's options that Derny accepts without acting on them, so that existing scripts run.
//! A flag that the VM declares is looked up first, so implementing one needs no change here.

/// `-XX:` flags that tune HotSpot's machinery or its logs. A program cannot tell that they are ignored.
const TUNING: &[&str] = &[
    // Collectors
    "UseSerialGC UseParallelGC UseParallelOldGC UseG1GC UseZGC ZGenerational UseShenandoahGC UseEpsilonGC
     UseConcMarkSweepGC UseParNewGC ParallelGCThreads ConcGCThreads MaxGCPauseMillis GCPauseIntervalMillis
     GCTimeRatio GCTimeLimit GCHeapFreeLimit UseGCOverheadLimit ParallelRefProcEnabled UseAdaptiveSizePolicy
     AdaptiveSizePolicyWeight InitiatingHeapOccupancyPercent UseStringDeduplication DisableExplicitGC
     ExplicitGCInvokesConcurrent ScavengeBeforeFullGC SoftRefLRUPolicyMSPerMB UseDynamicNumberOfGCThreads
     G1HeapRegionSize G1ReservePercent G1NewSizePercent G1MaxNewSizePercent G1HeapWastePercent
     G1MixedGCCountTarget G1MixedGCLiveThresholdPercent G1RSetUpdatingPauseTimePercent G1PeriodicGCInterval
     ShenandoahGCHeuristics ShenandoahGCMode ZCollectionInterval ZUncommit ZUncommitDelay
     CMSClassUnloadingEnabled CMSInitiatingOccupancyFraction CMSParallelRemarkEnabled
     UseCMSInitiatingOccupancyOnly ClassUnloading ClassUnloadingWithConcurrentMark",
    // Memory layout
    "NewSize MaxNewSize NewRatio OldSize SurvivorRatio TargetSurvivorRatio MaxTenuringThreshold
     InitialTenuringThreshold PretenureSizeThreshold MinHeapSize SoftMaxHeapSize MinHeapFreeRatio
     MaxHeapFreeRatio InitialRAMPercentage MinRAMPercentage MetaspaceSize MaxMetaspaceSize
     MinMetaspaceFreeRatio MaxMetaspaceFreeRatio CompressedClassSpaceSize PermSize MaxPermSize
     UseCompressedOops UseCompressedClassPointers UseCompactObjectHeaders ObjectAlignmentInBytes AlwaysPreTouch
     UseLargePages LargePageSizeInBytes UseTransparentHugePages UseNUMA UseTLAB TLABSize ResizeTLAB
     StringTableSize UseContainerSupport VMThreadStackSize CompilerThreadStackSize",
    // Compilers and locks
    "TieredCompilation CICompilerCount CompileThreshold Tier3InvocationThreshold Tier4InvocationThreshold
     InitialCodeCacheSize UseCodeCacheFlushing SegmentedCodeCache MaxInlineSize FreqInlineSize MaxInlineLevel
     InlineSmallCode DoEscapeAnalysis EliminateAllocations EliminateLocks UseSuperWord LoopUnrollLimit
     OptimizeStringConcat AggressiveOpts AutoBoxCacheMax UseCountedLoopSafepoints LoopStripMiningIter
     DontCompileHugeMethods OmitStackTraceInFastThrow UseLibmIntrinsic UseBiasedLocking
     BiasedLockingStartupDelay UseFastAccessorMethods UseThreadPriorities ThreadPriorityPolicy
     GuaranteedSafepointInterval DebugNonSafepoints PreserveFramePointer EnableJVMCI UseJVMCICompiler",
    // Start-up and monitoring
    "UnlockDiagnosticVMOptions UnlockExperimentalVMOptions IgnoreUnrecognizedVMOptions UseSharedSpaces
     SharedArchiveFile AutoCreateSharedArchive UsePerfData PerfDisableSharedMem DisableAttachMechanism
     EnableDynamicAgentLoading NativeMemoryTracking PrintGCDetails PrintGCDateStamps PrintGCTimeStamps
     PrintGCApplicationStoppedTime PrintTenuringDistribution PrintHeapAtGC UseGCLogFileRotation
     NumberOfGCLogFiles GCLogFileSize PrintCommandLineFlags PrintWarnings
     HeapDumpPath CreateCoredumpOnCrash FlightRecorder FlightRecorderOptions",
];

/// `-XX:` flags whose effect someone may count on, so that ignoring them draws a warning.
const NOTICEABLE: &str = "MaxRAM MaxRAMPercentage MaxRAMFraction ActiveProcessorCount ExitOnOutOfMemoryError
    CrashOnOutOfMemoryError HeapDumpOnOutOfMemoryError OnOutOfMemoryError OnError ErrorFile
    MaxJavaStackTraceDepth StartFlightRecording ArchiveClassesAtExit PrintFlagsFinal";

const OPTIONS: &[&str] = &[
    "-server",
    "-client",
    "-d64",
    "-Xrs",
    "-Xdebug",
    "-Xdiag",
    "-Xfuture",
    "-Xincgc",
    "-Xlog",
    "-Xnoagent",
    "-Xnoclassgc",
    "-Xcheck:jni",
    "-Xshare:auto",
    "-Xshare:on",
    "-Xshare:off",
    "-verbose:jni",
    "-verbose:module",
];

const OPTION_PREFIXES: &[&str] = &["-Xmn", "-Xlog:", "-Xloggc:", "-Xmaxf", "-Xminf", "-splash:", "--illegal-access="];

pub fn tuning_flags() -> impl Iterator<Item = &'static str> {
    TUNING.iter().flat_map(|names| names.split_whitespace())
}

pub fn noticeable_flags() -> impl Iterator<Item = &'static str> {
    NOTICEABLE.split_whitespace()
}

/// Whether this is an ignored option that does not start with `-XX:`.
pub fn is_ignored_option(option: &str) -> bool {
    OPTIONS.contains(&option) || OPTION_PREFIXES.iter().any(|prefix| option.starts_with(prefix))
}
