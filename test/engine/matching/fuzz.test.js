import assert from 'node:assert/strict';
import { posix } from 'node:path';
import Fastify from 'fastify';
import t from 'tap';
import { Refusal } from '#src/engine/refusal.js';
import { fuzz, mutated, survivesSwelling, unless } from '../../support/fuzz.js';
import { plain, readerOf } from '../../support/reading.js';

const GATES = {
  charge: { requires: 'charge', matches: 'POST /charges', binds: [] },
  refund: { requires: 'refund', matches: 'POST /charges/{id}/refunds', binds: ['id'] },
  send: { requires: 'send', matches: 'POST /v1/messages/{id}', binds: ['id'] },
};
const samples = ['charges', 'charges/ch_1/refunds', 'v1/messages/m%201', 'v1/x/../messages/1', 'v1/../charges'];
const pieces =
  '/ // . .. /. /.. /../ \\ ; ;a=1 # ? % %2 %2e %2E%2e %2f %5c %25 %252e %00 %20 %3b %3f %63 %c0%ae %C3%A9 %u002e %ef%bc%8f .json C a№'.split(
    ' ',
  );

const reader = readerOf({ gates: GATES });
/** Node's parser lets only visible ASCII into a path. */
const onWire = (text) => `/${text.replace(/[^!-~]+/g, (odd) => encodeURIComponent(odd.toWellFormed()))}`;
const read = (path) => unless(Refusal, () => reader.read(`POST ${path}`));

async function routerWith(routerOptions) {
  const app = Fastify({ routerOptions });
  for (const { matches, requires } of Object.values(GATES))
    app.post(matches.slice(5).replace('{id}', ':id'), () => requires);
  await app.ready();
  return (url) => app.findRoute({ method: 'POST', url })?.params;
}

const strictRouter = await routerWith({});
const laxRouter = await routerWith({
  caseSensitive: false,
  ignoreTrailingSlash: true,
  ignoreDuplicateSlashes: true,
  useSemicolonDelimiter: true,
});
/** What may stand in front of a router. */
const FRONTS = [
  String,
  (path) => posix.normalize(path),
  (path) => unless(TypeError, () => new URL(path, 'https://api.example.com').pathname),
  (path) => unless(URIError, () => posix.normalize(decodeURIComponent(path))),
];

await t.test("a path that Fastify's router takes to a gated operation is gated or refused, and read alike", (t) =>
  fuzz(t, mutated(samples, pieces).map(onWire), 4000, (path) => {
    const reading = read(path);
    const [call] = reading?.calls ?? [];
    if (call) assert.deepEqual(plain(call.bound), { ...strictRouter(path) });
    else if (reading) {
      const urls = FRONTS.flatMap((front) => front(path.split('?')[0]) ?? []);
      // For a path that it cannot decode, Fastify finds its handler of errors.
      const routed = urls.filter(
        (url) => unless(URIError, () => decodeURIComponent(url)) && (strictRouter(url) ?? laxRouter(url)),
      );
      assert.deepEqual(routed, []);
    }
    return call;
  }),
);

await t.test('no path that fits in a head hangs or crashes the reader', (t) =>
  survivesSwelling(t, { samples, pieces, size: 60_000, count: 60 }, (text) => read(onWire(text))),
);
