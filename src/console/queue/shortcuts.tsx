/** The queue's keyboard shortcuts. A control names its own key in `aria-keyshortcuts`. */
import { type ReactNode, useEffect, useState } from 'react';
import { Tick } from '../components/fields.js';

const TURNED_OFF = 'countersign.shortcuts.off';

const KEYS: [keys: string[], what: string][] = [
  [['J', 'K'], 'Open the next or the previous approval'],
  [['A', 'D'], 'Go to Approve or Decline. Enter then answers'],
  [['N'], 'Write a note'],
  [['X'], 'Select the open approval'],
  [['Shift+X'], 'Select its whole group'],
  [['Shift+A', 'Shift+D'], 'Approve or decline the selection, after a confirmation'],
  [['/'], 'Search'],
  [['Escape'], 'Leave a text box, or close the approval'],
];

function nameOf({ key, shiftKey }: KeyboardEvent): string {
  return /^[a-z]$/i.test(key) ? `${shiftKey ? 'Shift+' : ''}${key.toUpperCase()}` : key;
}

/** A shortcut only moves the focus to a button that answers, so that no one stray key can approve anything. */
function follow(event: KeyboardEvent): void {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector('dialog[open], :popover-open')) return;
  const focused = event.target as HTMLElement;
  if (focused.matches('textarea, select, input:not([type=checkbox])')) {
    if (event.key === 'Escape') focused.blur();
    return;
  }
  const control = document.querySelector<HTMLElement>(`[aria-keyshortcuts="${CSS.escape(nameOf(event))}"]`);
  if (!control) return;
  event.preventDefault();
  if (control.matches('a, [type=checkbox], [aria-haspopup]')) control.click();
  else control.focus();
}

export function Shortcuts(): ReactNode {
  const [isOn, setOn] = useState(() => localStorage.getItem(TURNED_OFF) === null);
  useEffect(() => {
    if (isOn) addEventListener('keydown', follow);
    return () => removeEventListener('keydown', follow);
  }, [isOn]);
  const turn = (on: boolean): void => {
    setOn(on);
    if (on) localStorage.removeItem(TURNED_OFF);
    else localStorage.setItem(TURNED_OFF, '');
  };
  return (
    <details className="shortcuts">
      <summary>Keyboard shortcuts</summary>
      <dl className="facts">
        {KEYS.map(([keys, what]) => (
          <div key={what}>
            <dt className="row">
              {keys.map((key) => (
                <kbd key={key}>{key}</kbd>
              ))}
            </dt>
            <dd>{what}</dd>
          </div>
        ))}
      </dl>
      <Tick label="Use these shortcuts" checked={isOn} onChange={({ target }) => turn(target.checked)} />
    </details>
  );
}
