/** Tells from a gRPC call's status, which comes at the end of its response, whether the server did what it was asked. */
import { type Header, valuesOf } from '../../engine/request/head.js';
import type { BodyVerdict } from '../../protocol/ledger.js';

/** The statuses with which a server turns a call down. After any other failure, the call may have taken effect. */
const REFUSING = ['3', '5', '6', '7', '8', '9', '10', '11', '12', '16'];

/** A stream may last for hours, and its record should say long before then that it was sent. */
const LONGEST_WAIT_MS = 10_000;

export class GrpcWatcher {
  /** Undefined for a call that is still going on. */
  readonly verdict: Promise<BodyVerdict | undefined>;
  readonly #headers: Header[];
  #hasMessages = false;
  #finish!: (verdict: BodyVerdict | undefined) => void;

  constructor(headers: Header[]) {
    this.#headers = headers;
    const timer = setTimeout(() => this.#finish(undefined), LONGEST_WAIT_MS).unref();
    this.verdict = new Promise<BodyVerdict | undefined>((resolve) => (this.#finish = resolve)).finally(() =>
      clearTimeout(timer),
    );
  }

  add(chunk: Buffer): void {
    this.#hasMessages ||= chunk.length > 0;
  }

  /** A response with no messages may have its status in its head. */
  end(trailers: Header[] = []): void {
    const status = valuesOf([...this.#headers, ...trailers], 'grpc-status').join();
    this.#finish(status === '0' ? 'accepted' : REFUSING.includes(status) && !this.#hasMessages ? 'refused' : 'unclear');
  }
}
