//! Runs tools in Java and in Rust on the programs in `test-programs/probes` and `test-programs/example-tools`.
//!
//! With a variable set, this binary is itself a Derny with a tool in Rust: see `rust_tool`.

mod command_line;
mod events;
mod examples;
mod fates;
mod fixtures;
mod replays;
mod rust_tool;
mod snippets;
mod source_files;
mod unloading;

use std::process::ExitCode;

use harness::{Mode, named, newest_jdk};
use libtest_mimic::{Arguments, Failed, Trial};

const MODES: [Mode; 7] = [
    Mode { name: "interpreter", flags: &["-Xint"] },
    Mode { name: "baseline", flags: &["-XX:TieredStopAtLevel=1"] },
    Mode { name: "default", flags: &[] },
    Mode { name: "batch", flags: &["-Xbatch", "-XX:+VerifyIR"] },
    Mode { name: "comp", flags: &["-Xcomp"] },
    Mode { name: "deoptimize", flags: &["-Xbatch", "-XX:+DeoptimizeALot"] },
    Mode { name: "deoptimize_often", flags: &["-Xbatch", "-XX:+DeoptimizeALot", "-XX:StressInterval=97"] },
];

type Test = fn() -> Result<(), Failed>;
type TestInMode = fn(Mode) -> Result<(), Failed>;

fn main() -> ExitCode {
    match std::env::var(rust_tool::VARIABLE).as_deref() {
        Ok(rust_tool::UNDERTAKER) => return derny::main_with_tool(rust_tool::Undertaker::default()),
        Ok(_) => return derny::main_with_tool(rust_tool::Tally::default()),
        Err(_) => {}
    }
    let in_each_mode: &[(&str, TestInMode)] = &named![
        events::counts_follow_from_the_source,
        events::rarer_synchronization_comes_in_order,
        events::each_inner_array_is_an_allocation,
        events::none_is_lost_at_a_stack_overflow,
        events::none_is_lost_between_threads,
        fates::counts_follow_from_the_source,
        fates::hooks_see_arguments_and_outcomes,
        fates::counters_are_exact_in_vectors_and_past_a_word,
        fates::a_table_by_address_is_never_stale,
        fates::compiled_api_agrees_with_the_natives,
        rust_tool::hears_of_deaths_throws_and_reads,
        rust_tool::counts_follow_from_the_source,
        rust_tool::sees_values_ids_stacks_and_samples,
        snippets::write_hooks_see_both_values,
        snippets::allocation_hook_may_collect,
        snippets::snippet_may_use_watched_library_code,
        snippets::exception_ends_the_run,
        snippets::stack_overflow_reaches_the_program,
        snippets::deoptimization_repeats_nothing,
        snippets::a_truncated_mapping_throws,
        snippets::counters_work_under_compiled_code,
        snippets::sampling_follows_rate_and_watch,
        snippets::two_tools_keep_their_own_shadows,
        snippets::threads_and_library_survive_every_hook,
        unloading::sites_and_stacks_keep_their_names,
        unloading::a_race_report_names_the_unloaded_class,
    ];
    let once: &[(&str, Test)] = &named![
        command_line::bad_flags_are_refused,
        command_line::bad_tools_are_refused,
        command_line::failure_at_exit_changes_the_status,
        command_line::source_may_be_saved_in_any_way,
        command_line::only_calls_give_objects_further_words,
        command_line::selection_narrows_and_warns,
        examples::array_logger_prints_what_the_manual_shows,
        examples::allocation_profiler,
        examples::cache_simulator,
        examples::eraser,
        examples::eraser_knows_concurrent_locks,
        examples::fast_track_samples,
        examples::lifetimes,
        replays::a_tool_hears_the_same_as_live,
        replays::fast_track_finds_the_race,
        replays::a_policy_takes_options_and_hears_of_races,
        replays::missing_events_are_refused,
        snippets::ids_go_on_past_32_bits,
        source_files::see_the_api_in_further_files,
        unloading::counts_and_traces_have_every_copy,
        unloading::listings_hold_no_class,
        unloading::a_perf_map_lets_freed_code_space_be_used_again,
    ];
    let on_both_jdks: &[(&str, Test)] =
        &named![source_files::see_the_api_however_they_spell_it, source_files::see_the_settings_that_they_were_given,];
    let modes = harness::selected_modes(&MODES).unwrap_or_else(|problem| panic!("{problem}"));
    let mut trials = Vec::from_iter(once.iter().map(|&(name, test)| Trial::test(name, test)));
    trials.extend(on_both_jdks.iter().flat_map(|&(name, test)| newest_jdk::on_both(name.into(), test)));
    for &(name, test) in in_each_mode {
        trials.extend(modes.iter().map(|&mode| Trial::test(format!("{name}::{}", mode.name), move || test(mode))));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
