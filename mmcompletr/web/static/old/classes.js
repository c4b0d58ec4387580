// The classes: their colours, the one that new boxes get, and the one that is shown alone.

// prettier-ignore
const PALETTE = [
  '#ffd23f', '#35d0ff', '#ff6fb5', '#6cf08a', '#ff9447', '#b79bff',
  '#f4f6f8', '#ff5d5d', '#c6f135', '#2de2c4', '#6f9bff', '#e0b48c',
];
const GOLDEN_ANGLE = 137.5;
const classes = { names: [...data.classes], pen: data.classes[0] ?? null, alone: null };

const nthColour = (n) => PALETTE[n] ?? `hsl(${(n * GOLDEN_ANGLE) % 360} 90% 70%)`;
const colourOf = (name) => nthColour(classes.names.indexOf(name));
const swatch = (colour) => element('i', { className: 'swatch', style: `--colour: ${colour}` });

function learnClass(name) {
  if (!classes.names.includes(name)) classes.names.push(name);
  classes.pen ??= name;
}

function showAlone(name) {
  classes.alone = name;
  classes.pen = name ?? classes.pen;
  changed();
}

// Resolves to the name, or to null if none was given. The spelling of a known class wins.
function askName(title, value = '') {
  $('namer-title').textContent = title;
  $('namer-name').value = value;
  $('namer').showModal();
  $('namer-name').select();
  return new Promise((resolve) => {
    // Not when the dialog says that it has closed, which may be after the next key.
    $('namer').onsubmit = (event) => {
      event.preventDefault();
      $('namer').close();
      const name = $('namer-name').value.trim().replace(/\s+/g, ' ');
      const alike = (known) => known !== value && known.toLowerCase() === name.toLowerCase();
      resolve(name ? (classes.names.find(alike) ?? name) : null);
    };
    $('namer').onclose = () => $('namer').open || resolve(null);
  });
}

async function addClass(title) {
  const name = await askName(title);
  if (name === null) return null;
  learnClass(name);
  store.keepClass(name);
  changed();
  return name;
}

// Beside the classes it offers no class, under the title `other`.
function fillWithClasses(select, value, other = 'New class…') {
  const options = () => classes.names.map((name) => new Option(name, name));
  fill(select, classes.names, () => [...options(), new Option(other, '')]);
  if (select.value !== value) select.value = value;
}

const classChosenIn = async (select) => select.value || addClass('Name the new class');

$('namer-cancel').onclick = () => $('namer').close();
