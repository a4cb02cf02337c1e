! A module's allocatable arrays, alone and in derived types.
module model
  implicit none
  type cell
    integer :: id
    real(8), allocatable :: values(:)
  end type
  real(8), allocatable :: field(:, :)
  type(cell), allocatable :: cells(:)
end module

program main
  use model
  implicit none
  integer :: i
  allocate(field(500, 100), cells(5))
  field = 1
  do i = 1, 5
    allocate(cells(i)%values(12500))
  end do
end program
