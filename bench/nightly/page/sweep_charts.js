// The latest run's sweep: time and miss rate against one setting, with a line for each policy.

const sweepChoices = new Map();

// A choice that survives redrawing. With one option it has no control.
function sweepChoice(controls, label, options) {
  const value = options.includes(sweepChoices.get(label)) ? sweepChoices.get(label) : options[0];
  if (options.length > 1) {
    const control = choice(label, options, () => {
      sweepChoices.set(label, control.value());
      redraw('sweep');
    });
    control.select(value);
    controls.append(control.node);
  }
  return value;
}

// Each setting that has several values, with them. Those with the most come first.
function sweptSettings(members) {
  const all = groupedBy(members.flatMap((trend) => [...trend.settings]), ([name]) => name);
  return new Map([...all].map(([name, pairs]) => [name, distinct(pairs.map(([, value]) => value))])
      .filter(([, values]) => values.length > 1).sort((a, b) => b[1].length - a[1].length));
}

function sweepAxis(name, values) {
  const numbers = values.map(Number);
  if (!numbers.every(Number.isFinite)) {
    return {
      label: name,
      format: (i) => values[i] ?? '',
      range: [0, values.length - 1],
      ticks: [...values.keys()],
      hasBars: true,
      of: (value) => values.indexOf(value),
    };
  }
  const least = Math.min(...numbers);
  return {
    label: name,
    format: name.endsWith('bytes') ? formats.bytes : (value) => `${+value.toPrecision(7)}`,
    isLog: least > 0 && Math.max(...numbers) >= 8 * least,
    isBinary: numbers.every((value) => Number.isInteger(Math.log2(value))),
    ticks: numbers.length <= 6 ? numbers.sort((a, b) => a - b) : undefined,
    of: Number,
  };
}

function drawSweep(shown, parent) {
  const latest = shown.reduce((run, trend) => Math.max(run, trend.lastRun), 0);
  const sweeps = groupedBy(
      shown.filter((trend) => trend.lastRun === latest && !trend.error), (trend) => trend.sweep);
  const drawable = [...sweeps.keys()].filter((name) => sweptSettings(sweeps.get(name)).size > 0);
  parent.parentNode.hidden = drawable.length === 0;
  if (drawable.length === 0) return;

  const controls = element('div', 'controls');
  let members = sweeps.get(sweepChoice(controls, 'Sweep', drawable));
  const settings = sweptSettings(members);
  const isNumeric = (name) => settings.get(name).every((value) => Number.isFinite(Number(value)));
  const axes = [...settings.keys()];
  const across = sweepChoice(controls, 'Across', axes.sort((a, b) => isNumeric(b) - isNumeric(a)));
  const others = axes.filter((name) => name !== across).sort((a, b) => isNumeric(a) - isNumeric(b));
  const byLine = sweepChoice(controls, 'A line for each', others);
  for (const name of others.filter((other) => other !== byLine)) {
    const value = sweepChoice(controls, name, settings.get(name));
    members = members.filter((trend) => (trend.settings.get(name) ?? value) === value);
  }

  const x = sweepAxis(across, settings.get(across));
  const ends = settings.get(across).map(x.of).sort((a, b) => a - b).filter(
      (_, i, all) => i === 0 || i === all.length - 1);
  const labelOf = (trend) =>
    trend.settings.has(byLine) ? `${byLine} ${trend.settings.get(byLine)}` : trend.sweep;
  const groups = [...groupedBy(members, labelOf)];
  // One to which the setting does not apply is level all the way across.
  const seriesOf = (figure) => groups.map(([label, group], colour) => ({
    label,
    colour,
    isReference: !group[0].settings.has(across),
    points: group.filter((trend) => trend.latest[figure] !== null).flatMap((trend) =>
      (trend.settings.has(across) ? [x.of(trend.settings.get(across))] : ends)
          .map((at) => ({x: at, y: trend.latest[figure]}))).sort((a, b) => a.x - b.x),
  })).filter(({points}) => points.length);

  const plots = [
    {title: 'Time per batch', x, y: {format: formats.time}, series: seriesOf('time')},
    {title: 'Miss rate', x, y: {format: formats.roundPercent}, series: seriesOf('missRate')},
  ].filter(({series}) => series.length).map((plot) => [new LineChart(plot.title), plot]);
  const origin = `${formats.moment(latest)}, on ${members[0]?.machine}`;
  parent.append(
      runs.length > 1 ? element('p', 'quiet', origin) : '', controls,
      element('div', 'grid', ...plots.map(([chart]) => chart.node)));
  for (const [chart, plot] of plots) chart.show(plot);
}
