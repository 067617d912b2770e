/** Detects that a client has rejected the proxy's certificate, which would otherwise leave no trace. */
import type { TLSSocket } from 'node:tls';

/** Most clients send a TLS alert. Under TLS 1.3 some send it unencrypted, which OpenSSL reports as a bad record. */
const REJECTION = /UNKNOWN_CA|CERTIFICATE|BAD_RECORD_MAC/;

export function onCertificateRejected(socket: TLSSocket, tell: (cause: string) => void): void {
  let code: string | undefined;
  let isSecure = false;
  socket.once('secure', () => (isSecure = true)).once('error', (error: NodeJS.ErrnoException) => (code = error.code));
  socket.once('close', () => {
    if (isSecure) return;
    if (code === undefined || code === 'ECONNRESET') tell('it hung up during the handshake');
    else if (REJECTION.test(code)) tell(code);
  });
}
