//! The settings that choose a wire format.

use schemaduct_registry_client::Config;
use schemaduct_serdes::wire::{self, Apicurio, Layout, WireFormat};

use crate::settings::{Check, RegistryUrl};
use crate::{choice, settings};

settings! {
    /// How messages name their schemas. Embed it under the key `registry`.
    #[derive(Clone, Copy, Debug)]
    pub struct WireSettings {
        /// Whose frames are read and written: `confluent`, `glue`, `apicurio` (3.x) or `apicurio2`. By default
        /// `confluent`, unless `url` is that of Glue or of Apicurio's own API.
        format: Option<Serializers> => "wireFormat",
        /// Whether the message indexes of Protobuf frames count a map field as a nested message. Python and Go do, and
        /// Java may not. If it is not set, indexes that could name two messages are refused.
        count_map_entries: Option<bool> => "countMapEntries",
        /// For `glue`: whether frames are written with `zlib`, or with `none`, which is the default. Both are read.
        compression: Option<Compression> => "glue.compression",
        /// For Apicurio: whether frames have a `contentId`, as by default in 3.x, or a `globalId`, as in 2.x.
        id: Option<IdKind> => "apicurio.id",
        /// For Apicurio: whether the ID in a prefix has `4` bytes, as by default in 3.x, or `8`, as in 2.x.
        id_bytes: Option<IdBytes> => "apicurio.idBytes",
        /// For Apicurio: whether a Protobuf message follows a reference to its type, as it does by default.
        type_ref: Option<bool> => "apicurio.typeRef",
        /// For Apicurio: whether a Protobuf message follows its message indexes, as it does not by default.
        indexes: Option<bool> => "apicurio.indexes",
    }
}

choice! {
    /// Where a record gets its schema's ID.
    pub enum IdPlacement {
        /// In front of the message.
        Prefix = "prefix",
        /// In a Kafka header.
        Header = "header",
    }
}

choice! {
    enum Serializers {
        Confluent = "confluent",
        Glue = "glue",
        Apicurio = "apicurio",
        Apicurio2 = "apicurio2",
    }
}

choice! {
    enum Compression {
        None = "none",
        Zlib = "zlib",
    }
}

choice! {
    enum IdKind {
        Content = "contentId",
        Global = "globalId",
    }
}

choice! {
    enum IdBytes {
        Four = "4",
        Eight = "8",
    }
}

impl WireSettings {
    /// The wire format, with the defaults of the registry at `url`.
    pub(super) fn for_registry(self, url: &RegistryUrl) -> WireFormat {
        let apicurio = |defaults: Apicurio| {
            Layout::Apicurio(Apicurio {
                has_global_id: self.id.map_or(defaults.has_global_id, |id| id == IdKind::Global),
                has_long_id: self.id_bytes.map_or(defaults.has_long_id, |bytes| bytes == IdBytes::Eight),
                has_type_ref: self.type_ref.unwrap_or(defaults.has_type_ref),
                has_indexes: self.indexes.unwrap_or(defaults.has_indexes),
                ..defaults
            })
        };
        let layout = match self.serializers(url) {
            Serializers::Confluent => Layout::Confluent,
            Serializers::Glue => Layout::Glue { compress: self.compression == Some(Compression::Zlib) },
            Serializers::Apicurio => apicurio(Apicurio::V3),
            Serializers::Apicurio2 => apicurio(Apicurio::V2),
        };
        WireFormat { layout, count_map_entries: self.count_map_entries }
    }

    /// Reports the keys of other wire formats, which would be ignored.
    pub(super) fn check_for(self, url: &RegistryUrl, check: &mut Check) {
        let serializers = self.serializers(url);
        let is_apicurio = matches!(serializers, Serializers::Apicurio | Serializers::Apicurio2);
        let keys = [
            ("registry.glue.compression", self.compression.is_some(), serializers == Serializers::Glue),
            ("registry.apicurio.id", self.id.is_some(), is_apicurio),
            ("registry.apicurio.idBytes", self.id_bytes.is_some(), is_apicurio),
            ("registry.apicurio.typeRef", self.type_ref.is_some(), is_apicurio),
            ("registry.apicurio.indexes", self.indexes.is_some(), is_apicurio),
        ];
        // Without a URL the default is not known yet.
        let is_known = self.format.is_some() || url.0.is_some();
        for (key, _, _) in keys.into_iter().filter(|&(_, is_set, is_used)| is_known && is_set && !is_used) {
            check.fault(key, format_args!("is not used with `registry.wireFormat: {}`", serializers.name()));
        }
        let has_global_ids =
            matches!(self.for_registry(url).layout, Layout::Apicurio(choices) if choices.has_global_id);
        if has_global_ids && url.0.as_ref().is_some_and(|url| url.expose().contains("/apis/ccompat/")) {
            check.fault("url", "must end in /apis/registry/v2 or v3 for global IDs, which /apis/ccompat does not have");
        }
    }

    fn serializers(self, url: &RegistryUrl) -> Serializers {
        let registry = Config::new(url.0.clone().unwrap_or_default());
        self.format.unwrap_or(match registry.apicurio_version() {
            Some(2) => Serializers::Apicurio2,
            Some(_) => Serializers::Apicurio,
            None if registry.glue_address().is_some() => Serializers::Glue,
            None => Serializers::Confluent,
        })
    }
}

impl From<IdPlacement> for wire::IdPlacement {
    fn from(placement: IdPlacement) -> Self {
        match placement {
            IdPlacement::Prefix => Self::Prefix,
            IdPlacement::Header => Self::Header,
        }
    }
}
