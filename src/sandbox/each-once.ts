/** Keeps an agent that fails in a loop from filling the person's terminal. */
export function eachOnce(say: (line: string) => void, most: number): (line: string) => void {
  const said = new Set<string>();
  return (line) => {
    if (said.has(line) || said.size >= most) return;
    said.add(line);
    say(line);
  };
}
