//! The README's chart: one bar for each operation and service, as a multiple of Neutron's rate.

use crate::side::Results;

const COLOURS: [&str; 3] = ["#1f6feb", "#1a7f37", "#d97706"];
const LEFT: f64 = 190.0;
const LONGEST_BAR: f64 = 440.0;
const ROW: usize = 64;

pub fn draw(ours: &[Results], neutron: &Results) -> String {
    let rows = 0..neutron.operations.len();
    let ratio = |side: &Results, row: usize| side.operations[row].1.rate / neutron.operations[row].1.rate;
    let most = rows.clone().flat_map(|row| ours.iter().map(move |side| ratio(side, row))).fold(1.0, f64::max);
    let bar = |x: f64, y: usize, width: f64, colour: &str, label: &str| {
        format!(
            "<rect x='{x:.0}' y='{y}' width='{width:.0}' height='16' fill='{colour}'/><text x='{:.0}' y='{}'>{label}</text>\n",
            x + width + 6.0,
            y + 13
        )
    };
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='700' height='{}' font-family='sans-serif' font-size='13'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='12' y='24' font-size='16' font-weight='bold'>Requests a second, as a multiple of Neutron's</text>\n",
        76 + ROW * rows.len()
    );
    for (place, (side, colour)) in ours.iter().zip(COLOURS).enumerate() {
        svg += &bar(12.0 + 230.0 * place as f64, 38, 16.0, colour, side.name);
        for row in rows.clone() {
            let ratio = ratio(side, row);
            svg += &bar(
                LEFT,
                72 + ROW * row + 18 * place,
                LONGEST_BAR * ratio / most,
                colour,
                &format!("{ratio:.0}×"),
            );
        }
    }
    for (row, (operation, _)) in neutron.operations.iter().enumerate() {
        svg += &format!("<text x='12' y='{}'>{operation}</text>\n", 103 + ROW * row);
    }
    svg + "</svg>\n"
}
