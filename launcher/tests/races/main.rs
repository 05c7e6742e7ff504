//! Runs the race detector on the programs in `test-programs/races`.

mod apps;
mod labelled;
mod replays;
mod reports;
mod runs;
mod sampling;
mod tomcat;
mod virtual_threads;

use std::process::ExitCode;

use harness::named;
use libtest_mimic::{Arguments, Failed, Trial};

type Test = fn() -> Result<(), Failed>;

fn main() -> ExitCode {
    let tests: &[(&str, Test)] = &named![
        apps::only_real_races_are_reported,
        reports::name_both_accesses,
        reports::status_and_file_survive_each_ending,
        reports::halt_stops_at_the_first,
        reports::suppressions_are_counted,
        reports::selection_narrows_the_application,
        reports::coverage_probes_are_no_races,
        reports::all_edges_give_plain_happens_before,
        reports::one_cause_is_shown_once,
        reports::closing_line_says_what_was_sampled,
        reports::a_stream_ends_with_the_true_counts,
        reports::the_file_names_its_process,
        reports::bad_flags_are_refused,
        reports::name_the_task_the_locks_and_the_allocation,
        replays::prediction_finds_what_a_monitor_hid,
        replays::coverage_probes_are_no_races,
        sampling::short_runs_are_sampled_at_the_rate,
        sampling::short_threads_leave_nothing_behind,
        sampling::detection_is_proportional,
        sampling::literace_finds_cold_races,
        sampling::policies_in_java_choose,
        sampling::replay_repeats_itself,
        virtual_threads::two_of_a_crowd_race,
        virtual_threads::clocks_that_would_fill_the_memory_are_forgotten,
        tomcat::only_real_races_are_reported,
    ];
    let mut trials = Vec::from_iter(tests.iter().map(|&(name, test)| Trial::test(name, test)));
    trials.extend(labelled::trials());
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
