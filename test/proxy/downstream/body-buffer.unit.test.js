import t from 'tap';
import { BaseExchange } from '#src/proxy/downstream/base-exchange.js';
import { BodyBuffer } from '#src/proxy/downstream/body-buffer.js';
import { clientLeft } from '#src/proxy/refusals/responses.js';

await t.test('bytes that were unpacked for a client that has left are refused, and not kept uncounted', async (t) => {
  const bodies = new BodyBuffer({ gated_body: 100, gated_bodies_total: 100 });
  const [left, next] = [new BaseExchange(), new BaseExchange()];
  bodies.charge(left, 'billing', 100);
  t.throws(() => bodies.charge(next, 'billing', 100), { code: 'overloaded' });
  left.interrupt();
  t.throws(() => bodies.charge(left, 'billing', 100), { message: clientLeft().message });
  t.doesNotThrow(() => bodies.charge(next, 'billing', 100));
});
