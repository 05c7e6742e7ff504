//! Writes the few small classes that the VM makes up itself.

use crate::pool::tag;
use crate::{text, version};

/// A class with fields and methods only. It has version 49, so its code needs no stack maps.
#[derive(Default)]
pub struct ClassWriter {
    constants: Vec<Vec<u8>>,
    fields: Vec<Vec<u8>>,
    methods: Vec<Vec<u8>>,
}

fn bytes_of(words: &[u16]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_be_bytes()).collect()
}

impl ClassWriter {
    fn constant(&mut self, tag: u8, words: &[u16], rest: &[u8]) -> u16 {
        self.constants.push([&[tag], &bytes_of(words)[..], rest].concat());
        self.constants.len() as u16
    }

    fn text(&mut self, text: &str) -> u16 {
        let encoded = text::encode(text);
        self.constant(tag::UTF8, &[encoded.len() as u16], &encoded)
    }

    fn class(&mut self, name: &str) -> u16 {
        let name = self.text(name);
        self.constant(tag::CLASS, &[name], &[])
    }

    /// The operand of an instruction that calls this method of a class.
    pub fn method_operand(&mut self, class: &str, name: &str, descriptor: &str) -> [u8; 2] {
        let texts = [name, descriptor].map(|text| self.text(text));
        let parts = [self.class(class), self.constant(tag::NAME_AND_TYPE, &texts, &[])];
        self.constant(tag::METHOD, &parts, &[]).to_be_bytes()
    }

    pub fn add_field(&mut self, access: u16, name: &str, descriptor: &str) {
        let [name, descriptor] = [name, descriptor].map(|text| self.text(text));
        self.fields.push(bytes_of(&[access, name, descriptor, 0]));
    }

    /// `slots` is the room for locals, and for operands too.
    pub fn add_method(&mut self, access: u16, name: &str, descriptor: &str, slots: u16, code: &[u8]) {
        self.add_catching_method(access, name, descriptor, slots, code, &[]);
    }

    /// The last byte of `code` is the handler for instances of the classes that are `caught`, in all the rest.
    pub fn add_catching_method(
        &mut self,
        access: u16,
        name: &str,
        descriptor: &str,
        slots: u16,
        code: &[u8],
        caught: &[&str],
    ) {
        let [name, descriptor, attribute] = [name, descriptor, "Code"].map(|text| self.text(text));
        let length = code.len() as u16;
        let handlers = Vec::from_iter(caught.iter().flat_map(|class| [0, length - 1, length - 1, self.class(class)]));
        let size = 12 + length + 2 * handlers.len() as u16;
        let start = bytes_of(&[access, name, descriptor, 1, attribute, 0, size, slots, slots, 0, length]);
        let end = bytes_of(&[&[caught.len() as u16], &handlers[..], &[0]].concat());
        self.methods.push([&start, code, &end].concat());
    }

    /// `superclass` is empty for `java/lang/Object`.
    pub fn finish(mut self, access: u16, name: &str, superclass: &str) -> Box<[u8]> {
        let [this, superclass] = [name, superclass].map(|name| if name.is_empty() { 0 } else { self.class(name) });
        let header = bytes_of(&[0xcafe, 0xbabe, 0, version::JAVA_5, self.constants.len() as u16 + 1]);
        let (interfaces, attributes) = (0, 0);
        let class = bytes_of(&[access, this, superclass, interfaces]);
        let table = |members: &[Vec<u8>]| [bytes_of(&[members.len() as u16]), members.concat()].concat();
        let members = [table(&self.fields), table(&self.methods)].concat();
        [header, self.constants.concat(), class, members, bytes_of(&[attributes])].concat().into()
    }
}
