import t from 'tap';
import { judgeAddress } from '#src/engine/network/addresses.js';

function judges(t, verdict, addresses, rules = {}, port = 443) {
  for (const address of addresses) {
    const given = judgeAddress(address, port, { allowPrivate: [], own: [], local: [], ...rules });
    t.equal(given, verdict, `${address} port ${port} is ${verdict}`);
  }
}

const EVERYTHING = ['0.0.0.0/0', '::/0'];

await t.test('a public address is allowed, right up to the edge of a private range', async (t) => {
  judges(t, 'allowed', ['11.0.0.0', '172.15.255.255', '172.32.0.0', '100.63.255.255', '100.128.0.0', '2600::1']);
  judges(t, 'allowed', ['::ffff:11.0.0.1', '64:ff9b::11.0.0.1']);
});

await t.test('loopback, private, link-local, CGNAT and other special addresses are refused', async (t) => {
  judges(t, 'private', ['127.0.0.1', '127.255.255.254', '::1', '0.0.0.0', '0.1.2.3', '::']);
  judges(t, 'private', ['10.0.0.1', '172.16.0.1', '172.31.255.255', '192.168.1.1', 'fc00::1', 'fd00::1', 'fec0::1']);
  judges(t, 'private', ['169.254.1.1', 'fe80::1', 'fe80::1%eth0', '100.64.0.0', '100.127.255.255']);
  judges(t, 'private', ['224.0.0.1', '255.255.255.255', '240.0.0.1', '198.18.0.1', '192.0.0.1', 'ff02::1']);
});

await t.test('a private IPv4 address is refused in every IPv6 dress', async (t) => {
  const prefixes = ['::ffff:', '::', '::ffff:0:', '64:ff9b::', '64:ff9b:1::'];
  for (const prefix of prefixes) judges(t, 'private', [`${prefix}7f00:1`, `${prefix}10.0.0.1`]);
  judges(t, 'private', ['2002:7f00:1::', '2002:a00:1::1', '2001:0:a00:1::1']);
});

await t.test('allow_private opens its ranges and nothing beside them', async (t) => {
  const rules = { allowPrivate: ['10.1.0.0/16', 'fd00::/64'] };
  judges(t, 'allowed', ['10.1.255.255', '::ffff:10.1.0.1', 'fd00::5'], rules);
  judges(t, 'private', ['10.2.0.0', '127.0.0.1', 'fd00:0:0:1::5'], rules);
  judges(t, 'private', ['::ffff:127.0.0.1'], { allowPrivate: ['::/0'] });
});

await t.test(
  "Countersign's own listener is refused at every address of this machine, whatever is allowed",
  async (t) => {
    const here = ['127.0.0.1', '127.9.9.9', '::1', '0.0.0.0', '::', '::ffff:127.0.0.1', '10.0.0.5', '11.0.0.5'];
    for (const address of [undefined, '127.0.0.1', '10.0.0.5']) {
      const rules = { allowPrivate: EVERYTHING, own: [{ address, port: 7481 }], local: ['10.0.0.5', '11.0.0.5'] };
      judges(t, 'own', here, rules, 7481);
      judges(t, 'allowed', ['127.0.0.1'], rules, 7483);
      judges(t, 'allowed', ['10.0.0.6'], rules, 7481);
    }
  },
);

await t.test('control on another machine is refused at its own address alone', async (t) => {
  const rules = { allowPrivate: EVERYTHING, own: [{ address: '10.0.0.9', port: 7481 }] };
  judges(t, 'own', ['10.0.0.9', '::ffff:10.0.0.9', '64:ff9b::10.0.0.9'], rules, 7481);
  judges(t, 'allowed', ['10.0.0.8', '127.0.0.1'], rules, 7481);
});
