/** Closes an HTTP/2 stream or connection that is over, in the cases where Node would leave it open for ever. */
import type { Http2Session, Http2Stream } from 'node:http2';
import type { Socket } from 'node:net';

const CHECK_EVERY_MS = 500;
const EMPTY_FRAME_BYTES = 9;

/** After a reset with NO_ERROR, Node waits for the stream's writes to finish, which blocked ones never do. */
export function closeIfResetWhileWriting(stream: Http2Stream): void {
  stream.on('end', () => stream.closed && !stream.writableFinished && stream.destroy());
}

/**
 * At some errors of the peer, nghttp2 writes a GOAWAY and stops, and Node reports nothing. So each time that the writing
 * has paused, this sends an empty SETTINGS frame, and closes the connection if that is never written. gRPC servers would
 * take as many pings for abuse.
 *
 * Node also ignores a write that fails because the peer has reset the connection. It then waits for the next write, and
 * stops reading meanwhile, so it never sees the reset.
 */
export function closeIfAbandoned(session: Http2Session, socket: Socket): void {
  let written = 0;
  let state: 'writing' | 'probing' | 'quiet' = 'quiet';
  const check = (): void => {
    if (session.destroyed) return clearInterval(timer);
    const added = socket.bytesWritten - written;
    written += added;
    const isBlocked = (handleOf(socket)?.writeQueueSize ?? 0) > 0;
    if (isBlocked && handleOf(socket)?.getpeername?.({})) socket.destroy();
    else if (isBlocked || added > (state === 'probing' ? EMPTY_FRAME_BYTES : 0)) state = 'writing';
    else if (state === 'probing' && added === 0) socket.destroy();
    else if (state === 'probing') state = 'quiet';
    else if (state === 'writing') {
      state = 'probing';
      session.settings({});
    }
  };
  const timer = setInterval(check, CHECK_EVERY_MS).unref();
}

interface Handle {
  writeQueueSize: number;
  /** Returns an error's number once the connection is gone, and otherwise 0. */
  getpeername?(into: object): number;
}

/** A session writes past the socket's own queue, straight to its handle. */
function handleOf(socket: Socket): Handle | undefined {
  return (socket as { _handle?: Handle })._handle;
}
