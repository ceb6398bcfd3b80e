//! A connection that someone other than its user can end.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_util::sync::{CancellationToken, DropGuard, WaitForCancellationFutureOwned};
use tonic::transport::server::Connected;

use crate::Caller;

pub struct Severable<Stream> {
    stream: Stream,
    /// Empty on the side that dialled.
    caller: Caller,
    ended: Pin<Box<WaitForCancellationFutureOwned>>,
    _mark_ended: DropGuard,
}

impl<Stream> Severable<Stream> {
    /// Cancelling `end` fails every read, and dropping the connection cancels `end`.
    pub(crate) fn new(stream: Stream, caller: Caller, end: CancellationToken) -> Self {
        Self { stream, caller, ended: Box::pin(end.clone().cancelled_owned()), _mark_ended: end.drop_guard() }
    }
}

impl<Stream> Connected for Severable<Stream> {
    type ConnectInfo = Caller;

    fn connect_info(&self) -> Caller {
        self.caller.clone()
    }
}

impl<Stream: AsyncRead + Unpin> AsyncRead for Severable<Stream> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        match self.ended.as_mut().poll(cx) {
            Poll::Ready(()) => Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into())),
            Poll::Pending => Pin::new(&mut self.stream).poll_read(cx, buf),
        }
    }
}

impl<Stream: AsyncWrite + Unpin> AsyncWrite for Severable<Stream> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
