//! What a class file says about value classes: in the form of JEP 401, or through the annotations of package `derny`.

use smallvec::SmallVec;

use crate::class::{ClassFile, MethodInfo};
use crate::pool::ConstantPool;
use crate::reader::counted_rows;
use crate::{access, descriptor, version};

const VALUE: &str = "Lderny/Value;";
const NON_NULL: &str = "Lderny/NonNull;";

impl ClassFile {
    /// Whether the file is of the one version that knows value classes and strict fields.
    #[inline]
    pub fn has_value_features(&self) -> bool {
        (self.major, self.minor) == version::VALUE_CLASSES
    }

    /// Whether this is a value class in the form of JEP 401.
    pub fn is_value_class(&self) -> bool {
        self.has_value_features() && self.access & (access::INTERFACE | access::IDENTITY) == 0
    }

    /// Whether the class has the annotation `derny.Value`, whatever its retention.
    pub fn is_marked_value(&self) -> bool {
        self.attributes.has_annotation(&self.pool, VALUE)
    }

    /// Says why this cannot be a value class, for a `ClassFormatError`. Its superclass is not looked at.
    pub fn check_value_class(&self) -> Result<(), String> {
        match self.value_class_obstacle() {
            None => Ok(()),
            Some(reason) => Err(format!("{} cannot be a value class: {reason}", self.name().replace('/', "."))),
        }
    }

    pub(crate) fn value_class_obstacle(&self) -> Option<String> {
        if self.is_interface() {
            return Some("it is an interface".into());
        }
        if self.access & (access::FINAL | access::ABSTRACT) == 0 {
            return Some("it is neither final nor abstract".into());
        }
        if let Some(field) = self.fields.iter().find(|field| field.access & (access::STATIC | access::FINAL) == 0) {
            return Some(format!("its instance field {} is not final", self.pool.utf8(field.name)));
        }
        let locks_receiver =
            |method: &&MethodInfo| method.access & (access::STATIC | access::SYNCHRONIZED) == access::SYNCHRONIZED;
        let method = self.methods.iter().find(locks_receiver)?;
        Some(format!("its instance method {} is synchronized", self.pool.utf8(method.name)))
    }

    /// The field descriptors of the types that may be loaded early, in case they are value classes.
    pub fn loadable_descriptors(&self) -> impl Iterator<Item = &str> {
        let table = self.attributes.find(&self.pool, "LoadableDescriptors").unwrap_or(&[]);
        counted_rows(table).map(|[descriptor]| self.pool.utf8(descriptor))
    }
}

impl MethodInfo {
    /// The parameters that have the annotation `derny.NonNull`, as ascending positions in the descriptor from 0.
    ///
    /// There are none if the annotations cover only some parameters, as in the constructors of inner classes and
    /// enums: the file does not say which were left out.
    pub fn non_null_parameters(&self, pool: &ConstantPool) -> impl Iterator<Item = usize> + use<> {
        let mut positions = SmallVec::<[usize; 4]>::new();
        for has_it in self.attributes.parameters_with_annotation(pool, NON_NULL) {
            if has_it.len() == descriptor::parameters(pool.utf8(self.descriptor)).count() {
                positions.extend((0..has_it.len()).filter(|&position| has_it[position]));
            }
        }
        positions.sort_unstable();
        positions.dedup();
        positions.into_iter()
    }
}
