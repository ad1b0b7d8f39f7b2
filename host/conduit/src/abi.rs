//! A module's imports and its export: the only unsafe code in the project.
//!
//! # Safety
//!
//! Each import is given the address and length of a slice that is borrowed exclusively for the call. The host reads
//! and writes within that range, any bytes are valid there, and it calls nothing in the module meanwhile. It may keep
//! a view of a request's buffer to read during a later call, which cannot change the module's memory. The signatures
//! are checked when the module is instantiated.
//!
//! `_start` clashes with no other symbol: a module has no `main` and no C runtime, and uses [`export!`](crate::export!)
//! once.

#![allow(unsafe_code)]

use crate::{Function, Host};

#[link(wasm_import_module = "conduit")]
unsafe extern "C" {
    fn command_request(buffer: *mut u8, size: usize) -> u32;
    fn command_response(buffer: *mut u8, size: usize) -> u32;
    fn get_schema(buffer: *mut u8, size: usize) -> u32;
    fn http_request(buffer: *mut u8, size: usize) -> u32;
}

/// The Conduit that has loaded this module.
pub struct Conduit;

impl Host for Conduit {
    fn call(&self, function: Function, buffer: &mut [u8]) -> u32 {
        let (address, size) = (buffer.as_mut_ptr(), buffer.len());
        // SAFETY: see the top of this file.
        unsafe {
            match function {
                Function::CommandRequest => command_request(address, size),
                Function::CommandResponse => command_response(address, size),
                Function::GetSchema => get_schema(address, size),
                Function::HttpRequest => http_request(address, size),
            }
        }
    }

    fn yield_now(&self) {
        // wazero returns to Go to grow a memory, even by nothing.
        core::arch::wasm32::memory_grow(0, 0);
    }
}

/// Makes the program a module that serves this processor.
#[macro_export]
macro_rules! export {
    ($module:ty) => {
        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        extern "C" fn _start() {
            $crate::serve::<$module>(&$crate::abi::Conduit);
        }
    };
}
