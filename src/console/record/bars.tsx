/** A stacked bar chart with one bar for each day, month or year. */
import type { ReactNode } from 'react';

export interface Bar {
  /** The first and the last day that it covers. */
  from: string;
  to: string;
  /** The bar's segments from the bottom up, keyed by CSS class. */
  parts: Record<string, number>;
}

interface Props {
  /** A description of the chart for screen readers. */
  label: string;
  bars: Bar[];
  format: (value: number) => string;
  /** The first day of the bar that is pointed at. */
  hovered: string | undefined;
  onHover: (from: string | undefined) => void;
}

const SHORT = new Intl.DateTimeFormat('en-GB', { day: 'numeric', month: 'short', year: 'numeric', timeZone: 'UTC' });

export const heightOf = ({ parts }: Bar): number => Object.values(parts).reduce((sum, part) => sum + part, 0);

/** Returns the top of the scale: the smallest round, even number that is at least `most`. */
function topFor(most: number): number {
  const step = 10 ** Math.floor(Math.log10(Math.max(most, 1)));
  return [1, 2, 3, 4, 6, 8, 10].map((times) => times * step).find((top) => top >= most && top % 2 === 0)!;
}

/** Draws the bars oldest first, on a scale that starts at zero. */
export function Bars({ label, bars, format, hovered, onHover }: Props): ReactNode {
  const top = topFor(Math.max(...bars.map(heightOf)));
  const ends = new Set([bars[0]!.from, bars.at(-1)!.to]);
  return (
    <div className="bars" role="img" aria-label={label}>
      <div className="scale">
        {[top, top / 2, 0].map((value) => (
          <span key={value}>{format(value)}</span>
        ))}
      </div>
      <div className="plot" onPointerLeave={({ pointerType }) => pointerType === 'mouse' && onHover(undefined)}>
        {bars.map(({ from, parts }) => (
          <div key={from} className={from === hovered ? 'pointed' : undefined} onPointerEnter={() => onHover(from)}>
            {Object.entries(parts).map(
              ([name, value]) =>
                value > 0 && <span key={name} className={name} style={{ height: `${(100 * value) / top}%` }} />,
            )}
          </div>
        ))}
      </div>
      <div className="spread ends">
        {[...ends].map((day) => (
          <span key={day}>{SHORT.format(new Date(day))}</span>
        ))}
      </div>
    </div>
  );
}
