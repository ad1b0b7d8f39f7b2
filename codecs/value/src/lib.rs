//! The structured value and its exact JSON form.
