import fc from 'fast-check';
import t from 'tap';
import {
  allows,
  allowsOnlyReading,
  guards,
  hostOf,
  intersectPatterns,
  normalisePattern,
  parseAuthority,
  splitPattern,
} from '#src/engine/network/hosts.js';
import { holdsForAll } from '../../support/seeded.js';

await t.test('every spelling of a host has one form', async (t) => {
  for (const [hostname, spellings] of Object.entries({
    'api.example.com': ['API.Example.COM', 'api.example.com.', 'ａｐｉ。example。com', 'a\u00adpi.example.com'],
    'xn--bcher-kva.example': ['Bücher.example', 'XN--BCHER-KVA.example'],
    '127.0.0.1': ['127.1', '0x7f.1', '2130706433', '0177.0.0.1', '127.0.0.1.'],
    '[2001:db8::1]': ['[2001:DB8:0:0:0:0:0:1]', '[2001:db8::0.0.0.1]'],
  })) {
    for (const text of spellings) t.strictSame(parseAuthority(`${text}:08443`), { hostname, port: 8443 }, text);
  }
});

await t.test('what is not plainly a host and a port is no authority', async (t) => {
  const names = ['', '.', 'a..b', 'a.b..', 'a b', 'a%2eb', '*.a', '::1', '[::1', '1.2.3.256', 'a\0b', 'a／b'];
  const more = ['u@a', 'a/b', 'a\\b', 'a?b', 'a#b', 'a:', 'a:0', 'a:65536', 'a:1:2', 'a:80\n', '[fe80::1%eth0]'];
  const long = ['a'.repeat(64), 'a.'.repeat(130), `a${'\u00ad'.repeat(600)}`];
  t.strictSame([...names, ...more, ...long].filter(parseAuthority), []);
});

await t.test("a host is named with its port unless that is the scheme's own", async (t) => {
  t.equal(hostOf({ scheme: 'https', hostname: 'a.example', port: 443 }), 'a.example');
  t.equal(hostOf({ scheme: 'http', hostname: 'a.example', port: 443 }), 'a.example:443');
});

await t.test('a star stands alone or as the whole first label', async (t) => {
  const patterns = ['*', '*:8443', '*.CDN.example.', '[::1]:80'];
  t.strictSame(patterns.map(normalisePattern), ['*', '*:8443', '*.cdn.example', '[::1]:80']);
  t.strictSame(['*.', '**', '*a.example', 'a.*.example', '*.*.example', 'a:*', '*:0'].filter(normalisePattern), []);
});

await t.test('a pattern allows narrowly and gates widely', async (t) => {
  for (const [pattern, hostname, port, allowed, gated] of [
    ['a.example', 'a.example', 443, true, true],
    ['a.example', 'a.example', 80, true, true],
    ['a.example', 'a.example', 8443, false, true],
    ['a.example', 'b.a.example', 443, false, false],
    ['a.example:8443', 'a.example', 8443, true, true],
    ['a.example:8443', 'a.example', 443, false, false],
    ['*.a.example', 'c.b.a.example', 443, true, true],
    ['*.a.example', 'a.example', 443, false, false],
    ['*.a.example', 'nota.example', 443, false, false],
    ['*', 'any.example', 443, true, true],
    ['*', 'any.example', 22, false, true],
    ['[::1]', '[::1]', 443, true, true],
  ]) {
    const verdicts = [allows, guards].map((judge) => judge(splitPattern(pattern), { hostname, port }));
    t.strictSame(verdicts, [allowed, gated], `${pattern} and ${hostname}:${port}`);
  }
});

await t.test('the intersection of two lists allows nothing that either refuses', async (t) => {
  t.strictSame(intersectPatterns(['*.a.example', 'b.example'], ['x.a.example', 'c.example']), ['x.a.example']);

  const hostnames = ['a.example', 'x.a.example', 'y.x.a.example', 'b.example'];
  const names = [...hostnames, '*', '*.a.example', '*.x.a.example'];
  const list = fc.subarray(names.flatMap((name) => [name, `${name}:443`, `${name}:8443`]));
  const origins = hostnames.flatMap((hostname) => [80, 443, 8443].map((port) => ({ hostname, port })));
  const open = (patterns, origin) => patterns.some((pattern) => allows(splitPattern(pattern), origin));
  await holdsForAll(
    t,
    fc.property(list, list, (first, second) => {
      const reached = origins.filter((origin) => open(intersectPatterns(first, second), origin));
      return reached.every((origin) => open(first, origin) && open(second, origin));
    }),
  );
});

await t.test("a wildcard in a gated host's domain allows only reading", async (t) => {
  const gated = ['pay.example', 'api.mail.example'].map(splitPattern);
  const patterns = ['*', '*.pay.example', '*.eu.mail.example', '*.example', '*.docs.example', 'www.pay.example'];
  t.strictSame(
    patterns.filter((pattern) => !allowsOnlyReading(splitPattern(pattern), gated)),
    ['*.docs.example', 'www.pay.example'],
  );
});
