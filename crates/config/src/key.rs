//! How a key is declared.

use crate::reader::Reader;

#[derive(Clone, Copy)]
pub(crate) struct Key {
    pub section: &'static str,
    pub name: &'static str,
    pub alias: Option<&'static str>,
    /// As it would be written in a file. For a computed default, a description of it.
    pub default: &'static str,
    pub compute: Option<fn(&Reader) -> String>,
    /// An item of a list that Neutron knows and Baryon skips with a warning.
    pub skipped_item: Option<&'static str>,
    pub help: &'static str,
}

impl Key {
    pub fn new(name: &'static str, default: &'static str, help: &'static str) -> Self {
        Self { section: "", name, alias: None, default, compute: None, skipped_item: None, help }
    }

    pub fn section(self, section: &'static str) -> Self {
        Self { section, ..self }
    }

    pub fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    pub fn alias(self, alias: &'static str) -> Self {
        Self { alias: Some(alias), ..self }
    }

    pub fn computed(self, compute: fn(&Reader) -> String) -> Self {
        Self { compute: Some(compute), ..self }
    }

    pub fn skipping(self, item: &'static str) -> Self {
        Self { skipped_item: Some(item), ..self }
    }

    pub fn answers_to(&self, section: &str, name: &str) -> bool {
        self.section == section && (self.name == name || self.alias == Some(name))
    }
}

/// Declares a struct whose fields are keys: `name: Type = "default", option(argument), ...;`.
/// The options are the methods of [`Key`], and a field's comment is its help.
macro_rules! keys {
    ($(#[$doc:meta])* $group:ident {
        $($(#[doc = $help:literal])+ $field:ident: $type:ty = $default:literal $(, $option:ident($argument:expr))*;)+
    }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq)]
        pub struct $group {
            $($(#[doc = $help])+ pub $field: $type),+
        }

        impl $group {
            pub(crate) fn keys(section: &'static str) -> Vec<$crate::key::Key> {
                vec![$(
                    $crate::key::Key::new(stringify!($field), $default, concat!($($help),+))
                        .section(section)$(.$option($argument))*
                ),+]
            }

            pub(crate) fn read(reader: &mut $crate::reader::Reader, section: &'static str) -> $crate::Result<Self> {
                let [$($field),+] = Self::keys(section)[..] else { unreachable!("one key for each field") };
                Ok(Self { $($field: reader.get(&$field)?),+ })
            }
        }
    };
}

/// Declares a command's settings: its groups of keys, each with the section that its keys are in by default.
macro_rules! settings {
    ($(#[$doc:meta])* $name:ident { $($field:ident: $group:ident = $section:literal;)+ }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq)]
        pub struct $name {
            $(pub $field: $group),+
        }

        impl $name {
            pub fn load(sources: &$crate::Sources) -> $crate::Result<(Self, Vec<$crate::Warning>)> {
                let mut reader = $crate::reader::Reader::new(sources, sources.read()?);
                Ok((Self::read(&mut reader)?, reader.into_warnings()))
            }

            pub(crate) fn read(reader: &mut $crate::reader::Reader) -> $crate::Result<Self> {
                let mut settings = Self { $($field: $group::read(reader, $section)?),+ };
                settings.finish(reader)?;
                Ok(settings)
            }

            pub(crate) fn keys() -> Vec<$crate::key::Key> {
                [$($group::keys($section)),+].concat()
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self::load(&$crate::Sources::default()).expect("the defaults are valid").0
            }
        }
    };
}

pub(crate) use {keys, settings};
