//! Java code that is not the program's: the API, whose sources are in `instrumentation/java`, and users' tools and
//! sampling policies.

mod api;
mod loading;
mod objects;

pub(crate) use api::PACKAGE;
pub use api::{api_class, api_class_files, api_jar};
pub use loading::compile;
pub(crate) use loading::{Detail, explain, is_tool_class, load, program_part};
pub use objects::{Frame, WithOptions};
pub(crate) use objects::{system_property, text};
