//! The options that ask about the JDK or the VM, such as `--list-modules`. The library's launcher has the answers.

use derny_vm::base::options::options;
use derny_vm::model::known_members;
use derny_vm::model::object::value::Value;
use derny_vm::prelude::*;
use derny_vm::runtime::calls::call;
use derny_vm::runtime::errors::Result;
use derny_vm::runtime::objects::strings;
use derny_vm::threads::Thread;

use crate::settings::ModuleQuestion;

known_members! {
    LAUNCHER_HELPER = "sun/launcher/LauncherHelper" {
        method SHOW_SETTINGS = "showSettings" "(ZLjava/lang/String;JJJ)V";
        method LIST_MODULES = "listModules" "()V";
        method DESCRIBE_MODULE = "describeModule" "(Ljava/lang/String;)V";
    }
}

/// `option` is the whole of `-XshowSettings[:SECTION]`.
pub(super) fn show_settings(t: &mut Thread, option: &str) -> Result<()> {
    let (show, option, flags) = (SHOW_SETTINGS.get(t)?, strings::new(t, option)?, &options().flags);
    let [initial, max, stack] =
        [flags.initial_heap, flags.max_heap, options().stack_size].map(|size| Value::Long(size as i64));
    call(t, show, &[super::launch::TO_STANDARD_ERROR.into(), option.into(), initial, max, stack]).map(drop)
}

pub(super) fn answer(t: &mut Thread, question: &ModuleQuestion) -> Result<()> {
    let (method, arguments) = match question {
        ModuleQuestion::List => (LIST_MODULES.get(t)?, vec![]),
        ModuleQuestion::Describe(name) => (DESCRIBE_MODULE.get(t)?, vec![strings::new(t, name)?.into()]),
        // The library has done that as it booted.
        ModuleQuestion::Validate => return Ok(()),
    };
    call(t, method, &arguments).map(drop)
}
