import t from 'tap';
import { reveal } from '#src/engine/hidden-characters.js';

await t.test('what cannot be seen, or turns text round, is shown as its code point', async (t) => {
  for (const code of [
    0, 0xa, 0x7f, 0xad, 0x34f, 0x200b, 0x200d, 0x2028, 0x202e, 0x2066, 0x2800, 0x3164, 0xfe0f, 0xe0041,
  ]) {
    const name = code.toString(16).toUpperCase().padStart(4, '0');
    t.equal(reveal(`a${String.fromCodePoint(code)}b`), `a[U+${name}]b`);
  }
  t.equal(reveal('🏴\u{E0068}\u{E0069}\u{E007F}'), '🏴[U+E0068][U+E0069][U+E007F]', 'a message hidden in a flag');
  t.equal(reveal('❤\uFE0F\uFE0F'), '❤\uFE0F[U+FE0F]');
});

await t.test('ordinary emoji and joiners raise no warning', async (t) => {
  const scotland = '🏴\u{E0067}\u{E0062}\u{E0073}\u{E0063}\u{E0074}\u{E007F}';
  for (const text of ['👩🏽\u200D💻', '❤\uFE0F', '1\uFE0F\u20E3', scotland, 'می\u200Cخواهم', 'क्\u200Dष', 'Zoë 東京']) {
    t.equal(reveal(text), text);
  }
});
