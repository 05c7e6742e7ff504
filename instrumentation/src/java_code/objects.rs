//! What tools and policies are given as Java objects.

use std::path::PathBuf;

use derny_vm::model::classes::known;
use derny_vm::model::handles::Handle;
use derny_vm::model::known_members;
use derny_vm::model::object::value::Value;
use derny_vm::prelude::*;
use derny_vm::runtime::calls::call;
use derny_vm::runtime::errors::Result;
use derny_vm::runtime::objects::{new_array, new_instance, strings};
use derny_vm::threads::Thread;

known_members! {
    TRACE_ELEMENT = "java/lang/StackTraceElement" {}
    SYSTEM = "java/lang/System" {
        method GET_PROPERTY = "getProperty" "(Ljava/lang/String;)Ljava/lang/String;";
    }
}

/// A tool's or a policy's file, and the words for it.
#[derive(Clone, Debug)]
pub struct WithOptions {
    pub path: PathBuf,
    pub options: Vec<String>,
}

impl WithOptions {
    /// From `FILE,OPTION...`. The path ends with one of the `suffixes`, so it may hold commas.
    pub fn parse(text: &str, suffixes: &[&str]) -> Option<Self> {
        let words = Vec::from_iter(text.split(','));
        let last_of_path = words.iter().position(|word| suffixes.iter().any(|suffix| word.ends_with(suffix)))?;
        let (path, options) = words.split_at(last_of_path + 1);
        Some(Self { path: path.join(",").into(), options: options.iter().map(|&option| option.into()).collect() })
    }

    /// A new `String[]`.
    pub(crate) fn options_in_java<'s>(&self, t: &mut Thread<'s>) -> Result<Handle<'s>> {
        let class = known::STRING.get(t)?.array(t)?;
        let array = new_array(t, class, self.options.len() as i32)?;
        for (index, option) in self.options.iter().enumerate() {
            t.scope(|t| strings::new(t, option).map(|option| array.set_element(t, index, option)))?;
        }
        Ok(array)
    }
}

pub(crate) fn text<'s>(t: &mut Thread<'s>, text: Option<&str>) -> Result<Value<'s>> {
    text.map(|text| strings::intern_text(t, text)).transpose().map(Value::from)
}

/// It is empty if the property is not set.
pub(crate) fn system_property(t: &mut Thread, key: &str) -> Result<String, String> {
    let value = strings::new(t, key).and_then(|key| {
        let get_property = GET_PROPERTY.get(t)?;
        call(t, get_property, &[key.into()])
    });
    let value = value.map_err(|thrown| format!("cannot read {key}: {}", t.catch(thrown).class(t)))?.reference();
    Ok(value.map(|value| strings::to_rust(value.get(t))).unwrap_or_default())
}

/// A place in the program, by name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Frame {
    pub class: String,
    pub method: String,
    pub file: Option<String>,
    /// -1 if it is not known.
    pub line: i32,
}

impl Frame {
    /// A new `StackTraceElement`.
    pub(crate) fn in_java<'s>(&self, t: &mut Thread<'s>) -> Result<Handle<'s>> {
        let Frame { class, method, file, line } = self;
        let arguments = [text(t, Some(class))?, text(t, Some(method))?, text(t, file.as_deref())?, Value::Int(*line)];
        let class = TRACE_ELEMENT.get(t)?;
        new_instance(t, class, "(Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;I)V", &arguments)
    }

    /// A new `StackTraceElement[]`.
    pub(crate) fn all_in_java<'s>(t: &mut Thread<'s>, frames: &[Frame]) -> Result<Handle<'s>> {
        let class = TRACE_ELEMENT.get(t)?.array(t)?;
        let trace = new_array(t, class, frames.len() as i32)?;
        for (index, frame) in frames.iter().enumerate() {
            t.scope(|t| frame.in_java(t).map(|element| trace.set_element(t, index, element)))?;
        }
        Ok(trace)
    }
}
