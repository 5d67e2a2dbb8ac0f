//! Frames and file descriptors on a worker's socket.

use std::io::{self, BufWriter, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use postcard::ser_flavors::Flavor;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use serde::Serialize;

const HEADER: usize = size_of::<u64>();

/// Lets postcard write straight to a socket.
struct Stream<'a>(BufWriter<&'a UnixStream>);

impl Flavor for Stream<'_> {
    type Output = ();
    type PushError = io::Error;
    type FinalizeError = io::Error;

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes)
    }

    #[inline]
    fn try_push(&mut self, byte: u8) -> io::Result<()> {
        self.try_extend(&[byte])
    }

    fn finalize(mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Measures the message first, so that the weights in it are not copied.
pub fn send(socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let length = postcard::serialized_size(message).map_err(io::Error::other)?;
    let mut writer = BufWriter::with_capacity(1 << 16, socket);
    writer.write_all(&(length as u64).to_le_bytes())?;
    postcard::serialize_with_flavor(message, Stream(writer)).map_err(io::Error::other)
}

/// Reads no further than the frame, since descriptors may follow it.
pub fn receive(mut socket: &UnixStream) -> io::Result<Vec<u8>> {
    let mut header = [0; HEADER];
    socket.read_exact(&mut header)?;
    let mut frame = vec![0; u64::from_le_bytes(header) as usize];
    socket.read_exact(&mut frame)?;
    Ok(frame)
}

/// It sends at most three descriptors.
pub fn send_descriptors(socket: &UnixStream, descriptors: &[BorrowedFd]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(descriptors));
    rustix::net::sendmsg(socket, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL)?;
    Ok(())
}

pub fn receive_descriptors(socket: &UnixStream) -> io::Result<[OwnedFd; 3]> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let flags = RecvFlags::CMSG_CLOEXEC;
    rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, flags)?;
    let descriptors: Vec<OwnedFd> = match control.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(descriptors)) => descriptors.collect(),
        _ => Vec::new(),
    };
    descriptors.try_into().map_err(|_| io::Error::other("expected three descriptors"))
}
