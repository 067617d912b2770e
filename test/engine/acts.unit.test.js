import t from 'tap';
import { requestAtHost, requestInWords } from '#src/engine/acts.js';
import { money } from '#src/engine/money.js';

await t.test('every kind of act reads as English, in a sentence and in a title', async (t) => {
  const unlisted = 'a write to a.example that the skill shop does not list';
  for (const [asked, sentence, title] of [
    [{ requires: 'charge', money: money(1200, 'GBP') }, 'this charge of £12.00', 'charge of £12.00 at a.example'],
    [{ requires: 'merge' }, 'this merge', 'merge at a.example'],
    [{ requires: 'send-email' }, 'this request to send email', 'request to send email at a.example'],
    [
      { requires: 'create_order', money: money(1200, 'GBP') },
      'this request to create order for £12.00',
      'request to create order for £12.00 at a.example',
    ],
    [{ requires: 'write' }, 'this request to write', 'request to write at a.example'],
    [{ requires: 'unlisted' }, unlisted, unlisted],
    [{ requires: 'write', skill_id: null }, 'writing to a.example', 'writing to a.example'],
    [{ requires: 'reach', skill_id: null }, 'reaching a.example', 'reaching a.example'],
  ]) {
    const whole = { skill_id: 'shop', host: 'a.example', money: null, ...asked };
    t.strictSame([requestInWords(whole), requestAtHost(whole)], [sentence, title]);
  }
});
