import type { ServerResponse } from 'node:http';
import { isIP } from 'node:net';
import { PassThrough, type Readable } from 'node:stream';
import type { Dispatcher } from 'undici';
import { bare } from '../../engine/network/hosts.js';
import type { Rewritten } from '../../engine/request/body.js';
import { endToEnd, type Header, type RequestHead, tokensOf, valuesOf } from '../../engine/request/head.js';
import type { ResponseRedactor } from '../credentials/response-redactor.js';
import type { Exchange } from '../downstream/exchange.js';
import { headOf, pairsOf, rawOf } from '../io/raw-headers.js';
import { countStreamed } from '../io/stream-memory.js';
import { clientLeft } from '../refusals/responses.js';
import type { Upstream } from './pools.js';
import { failedSend, type SendResult } from './send-result.js';

/** A body that was serialised again, one that was held and goes as it came, or undefined to stream it. */
export type Payload = Rewritten | Buffer | undefined;

const ANSWERED_HERE = new Set(['expect']);
const ABOUT_A_READ_BODY = new Set([...ANSWERED_HERE, 'content-type', 'content-encoding', 'trailer']);
const ABOUT_A_REWRITTEN_BODY = new Set([...ABOUT_A_READ_BODY, 'content-length']);

/** Sends a request once, and streams the answer back. Resolves when upstream's status is known. */
export function forwardHttp(
  exchange: Exchange,
  head: RequestHead,
  payload: Payload,
  upstream: Upstream,
  redactor: ResponseRedactor | undefined,
): Promise<SendResult> {
  const { response } = exchange;
  const textOf = (bytes: Buffer): string => (redactor?.whole(bytes) ?? bytes).toString('latin1');
  const headersOf = (raw: Buffer[]): Header[] => pairsOf(raw.map(textOf));
  const hostname = bare(head.origin.hostname);
  const { headers, body } = outgoing(exchange, head, payload);
  const options = {
    method: head.method,
    path: head.path + head.query,
    servername: isIP(hostname) ? undefined : hostname,
    // undici sends an idempotent request again if it can. Only the agent may decide that.
    idempotent: false,
    headers: rawOf(headers),
    body,
  };

  return new Promise((resolve) => {
    let connected = false;
    let done = false;
    let wrote = false;
    let isBodiless = false;
    upstream.pool.dispatch(options as Dispatcher.DispatchOptions, {
      onConnect(abort) {
        connected = !exchange.isOver;
        exchange.whenOver(() => done || abort(clientLeft()));
      },
      onHeaders(status, raw, resume, text) {
        // undici has read the phrase as UTF-8, and a head is written as Latin-1.
        const phrase = text === 'OK' ? text : textOf(Buffer.from(text));
        if (status < 200) {
          writeInterim(response, status, phrase, headersOf(raw));
          return true;
        }
        isBodiless = head.method === 'HEAD' || status === 204 || status === 304;
        writeHead(response, status, phrase, headersOf(raw), isBodiless);
        // A write to a pipelined answer emits this too, from inside undici's parser, which must not be entered twice.
        response.on('drain', () => soon(() => done || resume()));
        // A head that came alone, as before a stream of events, must not wait for the first of them.
        soon(() => wrote || done || response.flushHeaders());
        resolve({ outcome: 'sent', status });
        return true;
      },
      onData(chunk) {
        countStreamed(chunk);
        const bytes = redactor?.next(chunk) ?? chunk;
        wrote ||= bytes.length > 0;
        return bytes.length === 0 || response.write(bytes);
      },
      onComplete(trailers) {
        done = true;
        if (trailers?.length) response.addTrailers(headersOf(trailers.map((each) => Buffer.from(each))));
        response.end(redactor?.last());
      },
      onError(error) {
        done = true;
        // Half an answer must not pass for a whole one. The client gets what did come, and then no proper end.
        // A 304 is whole at its head, though undici misses the bytes that its Content-Length speaks of.
        if (response.headersSent && isBodiless) response.end();
        else if (response.headersSent) breakOff(exchange);
        resolve(failedSend(head, error, connected));
      },
    });
  });
}

/** A microtask, without the tracking that makes `queueMicrotask` dear. */
function soon(step: () => unknown): void {
  void Promise.resolve().then(step);
}

function breakOff(exchange: Exchange): void {
  const { socket } = exchange.response;
  exchange.response.flushHeaders();
  if (socket) socket.destroySoon();
  else exchange.cut();
}

function outgoing(exchange: Exchange, head: RequestHead, payload: Payload): { headers: Header[]; body: unknown } {
  const parsed = Buffer.isBuffer(payload) ? undefined : payload;
  // Of a push, only the beginning was read. That was put back, and streams with the rest.
  const held = exchange.isBodyRead ? payload : undefined;
  const dropped = parsed ? (held ? ABOUT_A_REWRITTEN_BODY : ABOUT_A_READ_BODY) : ANSWERED_HERE;
  const headers = endToEnd(head.headers).filter((header) => !dropped.has(header[0].toLowerCase()));
  if (parsed) headers.push(['Content-Type', parsed.contentType]);

  if (held && parsed) return { headers, body: parsed.serialised };
  if (!exchange.hasBody) return { headers, body: null };
  // A body in one piece leaves in one write with its head.
  if (exchange.request.headers['content-length'] !== undefined) {
    return { headers, body: held ?? exchange.takeArrivedBody() ?? streamBody(exchange) };
  }
  // Given a stream that has already ended, undici would count it and change the framing. It cannot count an iterator.
  return { headers, body: held ? [held] : streamBody(exchange)[Symbol.asyncIterator]() };
}

/** undici destroys a body that it cannot send. Were that the request itself, the client would lose its answer. */
function streamBody(exchange: Exchange): Readable {
  const body = new PassThrough().on('error', () => undefined);
  exchange.request.pipe(body);
  exchange.request.on('data', countStreamed);
  exchange.whenOver(() => {
    exchange.request.unpipe(body);
    body.destroy();
  });
  exchange.inviteBody();
  return body;
}

/** An interim answer is only advice, so none is kept for a client that cannot take it now. Node has no call for most. */
function writeInterim(response: ServerResponse, status: number, phrase: string, received: Header[]): void {
  const { socket, req } = response;
  if (status <= 101 || req.httpVersion === '1.0' || !socket?.writable || socket.writableNeedDrain) return;
  socket.write(headOf(`HTTP/1.1 ${status} ${phrase}`, endToEnd(received)));
}

function writeHead(
  response: ServerResponse,
  status: number,
  phrase: string,
  received: Header[],
  isBodiless: boolean,
): void {
  const codings = tokensOf(received, 'transfer-encoding');
  const isChunked = codings.at(-1) === 'chunked' && response.req.httpVersion !== '1.0';
  let headers = endToEnd(received);
  if (isChunked) headers.push(['Transfer-Encoding', codings.join(', ')]);
  else headers = headers.filter(([name]) => name.toLowerCase() !== 'trailer');

  // Node respells a Content-Disposition outside ASCII, or throws on it, if a Content-Length has come before it.
  if (valuesOf(headers, 'content-disposition').some((value) => /[\x80-\xff]/.test(value))) {
    const isLength = ([name]: Header): number => Number(name.toLowerCase() === 'content-length');
    headers.sort((a, b) => isLength(a) - isLength(b));
  }
  // An answer that upstream ends by closing is passed on the same way, not in chunks.
  if (!isBodiless && !isChunked && valuesOf(headers, 'content-length').length === 0)
    response.useChunkedEncodingByDefault = false;
  response.sendDate = false;
  response.writeHead(status, phrase, rawOf(headers));
}
