/// Declares a struct and implements [`Settings`](crate::Settings) for it.
///
/// Each field names its key and, after `=`, its default as a user would write it. A field with no default is
/// required unless it is an `Option` or a `Vec`. A field whose type is another such struct embeds that group, with
/// the key as a prefix, which may be empty. Doc comments become the descriptions in the specification.
///
/// ```
/// use schemaduct_sdk::settings::{Check, Secret};
/// use schemaduct_sdk::{Settings, settings};
///
/// settings! {
///     /// A user and password.
///     pub struct Login {
///         /// Who logs in.
///         pub user: Option<String> => "user",
///         /// Needed with `user`.
///         pub password: Option<Secret> => "password",
///     }
///
///     fn check(&self, check: &mut Check) {
///         if self.user.is_some() && self.password.is_none() {
///             check.fault("password", "is needed with a user");
///         }
///     }
/// }
///
/// settings! {
///     /// How to reach a server.
///     pub struct Server {
///         /// How long to wait for an answer.
///         pub timeout: std::time::Duration => "timeout" = "10s",
///         /// Who to log in as.
///         pub login: Login => "auth",
///     }
/// }
///
/// let faults = Server::from_pairs([("auth.user", "me")]).err().unwrap();
/// assert_eq!(faults.to_string(), "`auth.password`: is needed with a user");
/// ```
#[macro_export]
macro_rules! settings {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $($(#[doc = $doc:literal])* $field_visibility:vis $field:ident: $type:ty => $key:literal $(= $default:literal)?),* $(,)?
        }
        $($check:tt)*
    ) => {
        $(#[$attribute])*
        $visibility struct $name {
            $($(#[doc = $doc])* $field_visibility $field: $type,)*
        }

        impl $crate::Settings for $name {
            $($check)*
        }

        #[allow(unused_variables, reason = "a plugin may have no settings")]
        impl $crate::settings::Setting for $name {
            fn read(reader: &mut $crate::settings::Reader<'_>, prefix: &str, _: &str) -> Option<Self> {
                $(let $field = <$type as $crate::settings::Setting>::read(
                    reader,
                    &$crate::settings::join(prefix, $key),
                    concat!($($default)?),
                );)*
                reader.checked(prefix, Self { $($field: $field?,)* })
            }

            fn describe(group: $crate::settings::Parameter, parameters: &mut Vec<$crate::settings::Parameter>) {
                $(<$type as $crate::settings::Setting>::describe(
                    $crate::settings::Parameter::new(
                        $crate::settings::join(&group.key, $key),
                        concat!($($default)?),
                        &[$($doc),*],
                    ),
                    parameters,
                );)*
            }
        }
    };
}

/// Declares an enum whose variants are the values that a setting can take.
///
/// ```
/// use schemaduct_sdk::settings::Scalar;
///
/// schemaduct_sdk::choice! {
///     /// What to do with a field that the schema lacks.
///     pub enum UnknownFields {
///         /// Fail the record.
///         Error = "error",
///         /// Leave the field out.
///         Drop = "drop",
///     }
/// }
///
/// assert_eq!(UnknownFields::parse("drop"), Ok(UnknownFields::Drop));
/// ```
#[macro_export]
macro_rules! choice {
    (
        $(#[$attribute:meta])*
        $visibility:vis enum $name:ident {
            $($(#[$variant_attribute:meta])* $variant:ident = $text:literal),+ $(,)?
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $visibility enum $name {
            $($(#[$variant_attribute])* $variant,)+
        }

        impl $name {
            /// The value as a user writes it.
            #[allow(dead_code, reason = "most settings are only read")]
            $visibility fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                }
            }
        }

        impl $crate::settings::Scalar for $name {
            const RULE: Option<$crate::settings::Validation> =
                Some($crate::settings::Validation::Inclusion(&[$($text),+]));

            fn parse(text: &str) -> Result<Self, String> {
                match text {
                    $($text => Ok(Self::$variant),)+
                    _ => Err($crate::settings::unknown_name("value", text, [$($text),+])),
                }
            }
        }
    };
}
