//! Safepoints, handshakes and waits between real threads, with no JDK and no Java code.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{LazyLock, mpsc};
use std::time::{Duration, Instant};

use derny_heap::Blueprint;
use derny_model::classes::{ClassRef, State, known, sketch};
use derny_model::handles::Global;
use derny_threads::safepoint::{handshake, stop_the_world};
use derny_threads::{Thread, WaitReason, WaitSet, os_threads};
use parking_lot::Mutex;

static THREAD_CLASS: LazyLock<ClassRef> = LazyLock::new(|| {
    let fields = [("eetop", "J"), ("threadStatus", "I"), ("interrupted", "Z"), ("vmTimesWaited", "J")];
    let members = fields.map(|(name, descriptor)| (0, name, descriptor));
    let class = sketch::class(known::THREAD.name, known::OBJECT.name, &members, State::Initialized);
    derny_heap::initialize(|| 0).unwrap();
    class
});

/// Safepoints are the whole process's, so the tests take turns.
static TURN: Mutex<()> = Mutex::new(());

fn attached<R>(body: impl FnOnce(&mut Thread) -> R) -> R {
    let blueprint = Blueprint::instance(*THREAD_CLASS);
    // SAFETY: the thread stays in this frame, and is registered from before its first object to after its last.
    unsafe {
        let mut t = Thread::new(std::ptr::null()).unwrap();
        os_threads::register(&mut t);
        t.set_object(derny_heap::allocate_pinned(&t, blueprint).unwrap());
        let result = body(&mut t);
        os_threads::unregister(&mut t);
        result
    }
}

/// A thread that counts its polls.
struct Spinner<'a> {
    object: Global,
    address: usize,
    polls: &'a AtomicUsize,
}

impl Spinner<'_> {
    fn stands_still(&self) -> bool {
        let before = self.polls.load(SeqCst);
        std::thread::sleep(Duration::from_micros(200));
        self.polls.load(SeqCst) == before
    }

    fn goes_on(&self) -> bool {
        let start = Instant::now();
        std::iter::repeat(()).take_while(|()| start.elapsed().as_secs() < 60).any(|()| !self.stands_still())
    }
}

/// Runs `body` on an attached thread while two others spin. They have ended on return.
fn with_spinners<R>(body: impl FnOnce(&mut Thread, &[Spinner; 2]) -> R) -> R {
    let (_turn, is_over, polls) = (TURN.lock(), AtomicBool::new(false), [const { AtomicUsize::new(0) }; 2]);
    std::thread::scope(|scope| {
        let spinners = polls.each_ref().map(|polls| {
            let (sender, receiver) = mpsc::channel();
            let is_over = &is_over;
            scope.spawn(move || {
                attached(|t| {
                    sender
                        .send(Spinner { object: Global::new(t.object().unwrap()), address: t.address(), polls })
                        .unwrap();
                    while !is_over.load(SeqCst) {
                        polls.fetch_add(1, SeqCst);
                        t.poll();
                    }
                })
            });
            receiver.recv().unwrap()
        });
        let result = attached(|t| body(t, &spinners));
        is_over.store(true, SeqCst);
        result
    })
}

#[test]
fn a_safepoint_stops_all_others_until_it_ends() {
    let rounds = with_spinners(|t, spinners| {
        [(); 20].map(|()| {
            let during =
                stop_the_world(t, |world| (world.threads().count(), spinners.iter().all(Spinner::stands_still)));
            (during, spinners.iter().all(Spinner::goes_on))
        })
    });
    assert_eq!(rounds, [((3, true), true); 20]);
}

#[test]
fn a_handshake_stops_only_its_target() {
    let rounds = with_spinners(|t, [target, other]| {
        [(); 20].map(|()| {
            let look = |shown: &Thread| [shown.address() == target.address, target.stands_still(), other.goes_on()];
            (handshake(t, target.object.handle(), look), target.goes_on())
        })
    });
    assert_eq!(rounds, [(Some([true; 3]), true); 20]);
}

#[test]
fn a_handshake_reaches_the_caller_but_no_thread_that_has_ended() {
    let _turn = TURN.lock();
    let own_object = |t: &mut Thread| Global::new(t.object().unwrap());
    let ended = attached(own_object);
    attached(|t| {
        let own = own_object(t);
        assert_eq!(handshake(t, own.handle(), |shown| shown.address()), Some(t.address()));
        assert_eq!(handshake(t, ended.handle(), |_| ()), None);
    });
}

#[test]
fn waiting_threads_hold_up_no_safepoint_and_miss_no_change() {
    const ROUNDS: usize = 2000;
    let (_turn, changes, counter) = (TURN.lock(), WaitSet::new(), AtomicUsize::new(0));
    let take_turns = |own: usize| {
        attached(|t| {
            for turn in (own..ROUNDS).step_by(3) {
                changes.wait(t, WaitReason::ClassInitialization, || counter.load(SeqCst) == turn);
                stop_the_world(t, |_| counter.fetch_add(1, SeqCst));
                changes.wake_all();
            }
        })
    };
    std::thread::scope(|scope| (0..3).for_each(|own| _ = scope.spawn(move || take_turns(own))));
    assert_eq!(counter.into_inner(), ROUNDS);
}

#[test]
fn a_wait_that_nothing_ends_lasts_for_its_timeout_and_shows_in_the_status() {
    let (_turn, start, timeout) = (TURN.lock(), Instant::now(), Duration::from_millis(20));
    let status = |t: &Thread| known::THREAD_STATUS.get::<i32>(t.object().unwrap());
    attached(|t| {
        let (before, mut during) = (status(t), 0);
        t.wait(WaitReason::Sleep, Some(timeout), |t| {
            during = status(t);
            false
        });
        assert!(start.elapsed() >= timeout);
        assert_eq!((during, status(t)), (derny_threads::Status::Sleeping as i32, before));
    });
}
