//! Sending a request's head and body in one write, as `cargo lambda invoke` does.
//!
//! ureq writes them apart. `cargo lambda watch` then passes them on apart, and the function gets
//! the body only after a delayed TCP acknowledgement, 40 ms later.

use ureq::config::Config;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{Buffers, ConnectionDetails, Connector, DefaultConnector, NextTimeout, Transport};
use ureq::{Agent, Error};

pub fn agent(config: Config) -> Agent {
    Agent::with_parts(config, DefaultConnector::new().chain(Holder), DefaultResolver::default())
}

#[derive(Debug)]
struct Holder;

/// Holds all output back until the reply is awaited.
#[derive(Debug)]
struct Holding<T> {
    inner: T,
    held: Vec<u8>,
}

impl<T: Transport> Connector<T> for Holder {
    type Out = Holding<T>;

    fn connect(&self, _: &ConnectionDetails<'_>, inner: Option<T>) -> Result<Option<Self::Out>, Error> {
        Ok(inner.map(|inner| Holding { inner, held: Vec::new() }))
    }
}

impl<T: Transport> Transport for Holding<T> {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.inner.buffers()
    }

    fn transmit_output(&mut self, amount: usize, _: NextTimeout) -> Result<(), Error> {
        self.held.extend_from_slice(&self.inner.buffers().output()[..amount]);
        Ok(())
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        for part in std::mem::take(&mut self.held).chunks(self.inner.buffers().output().len()) {
            self.inner.buffers().output()[..part.len()].copy_from_slice(part);
            self.inner.transmit_output(part.len(), timeout)?;
        }
        self.inner.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.inner.is_open()
    }

    fn is_tls(&self) -> bool {
        self.inner.is_tls()
    }
}
