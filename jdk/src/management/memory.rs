//! Memory pools and their managers. They have the names that HotSpot gives those of its serial collector, which works
//! in the same way, because metrics libraries tell young from old by name.

use std::sync::OnceLock;

use derny_vm::heap;
use derny_vm::heap::statistics::{Collections, Pool};
use derny_vm::heap::{Scope, Usage};
use derny_vm::model::classes::Loader;
use derny_vm::model::handles::{Global, Handle};
use derny_vm::model::known_members;
use derny_vm::model::object::value::Value;
use derny_vm::prelude::*;
use derny_vm::runtime::calls::call;
use derny_vm::runtime::errors::{ILLEGAL_ARGUMENT, Result};
use derny_vm::runtime::objects::{new_instance, strings};
use derny_vm::threads::Thread;

use super::collections::{CREATE_EXTENDED_COLLECTOR, EXTENDED_COLLECTOR};
use crate::marshal::nullable_array;

known_members! {
    FACTORY = "sun/management/ManagementFactoryHelper" {
        method CREATE_POOL = "createMemoryPool" "(Ljava/lang/String;ZJJ)Ljava/lang/management/MemoryPoolMXBean;";
        method CREATE_MANAGER = "createMemoryManager" "(Ljava/lang/String;)Ljava/lang/management/MemoryManagerMXBean;";
        method CREATE_COLLECTOR = "createGarbageCollector"
            "(Ljava/lang/String;Ljava/lang/String;)Ljava/lang/management/GarbageCollectorMXBean;";
    }
    POOL_BEAN = "java/lang/management/MemoryPoolMXBean" {}
    MANAGER_BEAN = "java/lang/management/MemoryManagerMXBean" {}
    MEMORY_USAGE = "java/lang/management/MemoryUsage" {}
}

/// The Java object that stands for a pool or a manager, made on first use.
struct Bean(OnceLock<Global>);

impl Bean {
    const fn new() -> Self {
        Self(OnceLock::new())
    }

    fn get<'s>(
        &self,
        t: &mut Thread<'s>,
        create: impl FnOnce(&mut Thread<'s>) -> Result<Value<'s>>,
    ) -> Result<Option<Handle<'s>>> {
        if self.0.get().is_none()
            && let Some(bean) = create(t)?.reference()
        {
            self.0.get_or_init(|| Global::new(bean.get(t)));
        }
        Ok(self.0.get().map(|bean| t.handle(bean.get(t))))
    }

    fn is(&self, t: &Thread, object: Handle) -> bool {
        self.0.get().is_some_and(|bean| bean.handle().get(t) == object.get(t))
    }
}

static POOL_BEANS: [Bean; Pool::ALL.len()] = [const { Bean::new() }; _];

fn name_of(pool: Pool) -> &'static str {
    match pool {
        Pool::Code => "CodeCache",
        Pool::Metadata => "Metaspace",
        Pool::Eden => "Eden Space",
        Pool::Survivor => "Survivor Space",
        Pool::Old => "Tenured Gen",
    }
}

pub struct Manager {
    pub name: &'static str,
    pub pools: &'static [Pool],
    /// `None` if it is not a collector.
    scope: Option<Scope>,
    bean: Bean,
}

const NURSERY: &[Pool] = &[Pool::Eden, Pool::Survivor];

static MANAGERS: [Manager; 4] = [
    Manager { name: "Copy", pools: NURSERY, scope: Some(Scope::Young), bean: Bean::new() },
    Manager { name: "MarkSweepCompact", pools: &Pool::OF_HEAP, scope: Some(Scope::Everything), bean: Bean::new() },
    Manager { name: "CodeCacheManager", pools: &[Pool::Code], scope: None, bean: Bean::new() },
    Manager { name: "Metaspace Manager", pools: &[Pool::Metadata], scope: None, bean: Bean::new() },
];

impl Manager {
    pub fn of(t: &Thread, bean: Handle) -> Option<&'static Self> {
        MANAGERS.iter().find(|manager| manager.bean.is(t, bean))
    }

    pub fn collecting(scope: Scope) -> &'static Self {
        MANAGERS.iter().find(|manager| manager.scope == Some(scope)).expect("each scope has its collector")
    }

    pub fn collections(&self) -> Option<Collections> {
        self.scope.map(|scope| match scope {
            Scope::Young => heap::statistics().young_collections,
            Scope::Everything => heap::statistics().full_collections,
        })
    }

    pub fn bean<'s>(&self, t: &mut Thread<'s>) -> Result<Option<Handle<'s>>> {
        self.bean.get(t, |t| {
            let name = strings::new(t, self.name)?.into();
            if self.scope.is_none() {
                return CREATE_MANAGER.get(t).and_then(|create| call(t, create, &[name]));
            }
            // The better bean is in `jdk.management`, which a program may run without.
            let is_extended = Loader::boot().find(t, EXTENDED_COLLECTOR.name)?.is_some();
            let create = if is_extended { &CREATE_EXTENDED_COLLECTOR } else { &CREATE_COLLECTOR }.get(t)?;
            call(t, create, &[name, Value::NULL])
        })
    }
}

pub fn pool_of(t: &mut Thread, bean: Handle) -> Result<Pool> {
    let pool = Pool::ALL.into_iter().find(|&pool| POOL_BEANS[pool as usize].is(t, bean));
    pool.map_or_else(|| ILLEGAL_ARGUMENT.throw(t, "not one of this VM's memory pools"), Ok)
}

/// The pools of a manager, or all for null.
pub fn pools<'s>(t: &mut Thread<'s>, manager: Option<Handle>) -> Result<Handle<'s>> {
    let pools = manager.and_then(|manager| Manager::of(t, manager)).map_or(&Pool::ALL[..], |manager| manager.pools);
    nullable_array(t, &POOL_BEAN, pools, |t, &pool| {
        POOL_BEANS[pool as usize].get(t, |t| {
            let (create, name) = (CREATE_POOL.get(t)?, strings::new(t, name_of(pool))?);
            let is_heap = Pool::OF_HEAP.contains(&pool);
            // The nursery fills up all the time, so a threshold on its usage would tell nothing.
            let [on_usage, on_collection] =
                [!NURSERY.contains(&pool), is_heap].map(|is_supported| Value::Long(if is_supported { 0 } else { -1 }));
            call(t, create, &[name.into(), is_heap.into(), on_usage, on_collection])
        })
    })
}

/// The managers of a pool, or all for null.
pub fn managers<'s>(t: &mut Thread<'s>, pool: Option<Handle>) -> Result<Handle<'s>> {
    let pool = pool.map(|bean| pool_of(t, bean)).transpose()?;
    let is_wanted = |manager: &&Manager| pool.is_none_or(|pool| manager.pools.contains(&pool));
    let managers: Vec<&Manager> = MANAGERS.iter().filter(is_wanted).collect();
    nullable_array(t, &MANAGER_BEAN, &managers, |t, manager| manager.bean(t))
}

/// A `MemoryUsage` of `pools` together. A maximum of `usize::MAX` becomes Java's -1, for undefined.
pub fn usage_object<'s>(t: &mut Thread<'s>, pools: &[Pool], usage: Usage) -> Result<Handle<'s>> {
    let initial = pools.iter().filter(|pool| Pool::OF_HEAP.contains(pool)).map(|pool| pool.initial_size()).sum();
    let figures = [usage.max.min(initial), usage.used, usage.committed, usage.max];
    let class = MEMORY_USAGE.get(t)?;
    new_instance(t, class, "(JJJJ)V", &figures.map(|bytes| Value::Long(bytes as i64)))
}

pub fn pool_usage<'s>(t: &mut Thread<'s>, bean: Handle) -> Result<Handle<'s>> {
    let pool = pool_of(t, bean)?;
    usage_object(t, &[pool], pool.usage())
}

pub fn peak_pool_usage<'s>(t: &mut Thread<'s>, bean: Handle) -> Result<Handle<'s>> {
    let pool = pool_of(t, bean)?;
    usage_object(t, &[pool], pool.peak())
}

/// What the latest collection of a pool has left in it. Null for a pool outside the heap.
pub fn usage_after_collection<'s>(t: &mut Thread<'s>, bean: Handle) -> Result<Option<Handle<'s>>> {
    let pool = pool_of(t, bean)?;
    let collectors = MANAGERS.iter().filter(|manager| manager.pools.contains(&pool));
    let latest = collectors.filter_map(|collector| collector.collections()?.last).max_by_key(|last| last.end);
    let usage = latest.map_or(Usage { used: 0, committed: 0, ..pool.usage() }, |latest| latest.after[pool as usize]);
    Pool::OF_HEAP.contains(&pool).then(|| usage_object(t, &[pool], usage)).transpose()
}

pub fn total_usage<'s>(t: &mut Thread<'s>, of_heap: bool) -> Result<Handle<'s>> {
    if of_heap {
        return usage_object(t, &Pool::OF_HEAP, heap::usage());
    }
    let pools = [Pool::Code, Pool::Metadata];
    let [code, metadata] = pools.map(Pool::usage);
    let (used, committed) = (code.used + metadata.used, code.committed + metadata.committed);
    usage_object(t, &pools, Usage { used, committed, max: code.max.saturating_add(metadata.max) })
}
